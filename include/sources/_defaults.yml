# Values that all sources share. A source's own keys win.
http:
  delay: 1s
  concurrency: 2
# alerts:
#   email: [data@example.com]
#   stale_after: 2d

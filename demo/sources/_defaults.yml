schedule: manual  # `make demo` changes this once its own runs are done
http: {delay: 0s, concurrency: 4}  # our own shop; a stranger's gets 1s and 2
alerts: {email: [data@example.com]}

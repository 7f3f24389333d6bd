# A data set on a Socrata portal (SODA 2.1). Connection `socrata`: an app token as password.
schedule: "@daily"
api:
  url: https://soda.demo.socrata.com/resource/earthquakes.json
  params:
    $select: ":*, *"  # `:*` adds the system fields, :id and :updated_at among them.
    $where: ":updated_at >= '${since}'"
    $order: ":id"  # Without an order, pages may overlap and leave gaps.
    $limit: 1000
    $offset: "${page}"
  paginate: {counter: {start: 0, step: records}}
  cursor: {field: updated_at, start: 2000-01-01}
  rules:
    - {status: 202, then: retry}  # The query is still being worked on.
http:
  auth: {connection: socrata, as: header, name: X-App-Token}
# A publisher who replaces the whole data set changes every :id, so use the data's own key.
key: [source, earthquake_id]
fields:
  source: {}
  earthquake_id: {}
  magnitude: {type: decimal}
  region: {}
  updated_at: {path: '":updated_at"', type: timestamp}

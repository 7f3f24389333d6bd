# Stripe customers. Connection `stripe`: a restricted key that may read customers, as password.
schedule: "@hourly"
# Lists filter by creation time alone, so edits and deletes arrive with the full pass.
full_pass: 1d
api:
  url: https://api.stripe.com/v1/customers
  params:
    created[gte]: "${since}"
    starting_after: "${page}"
    limit: 100
  records: data
  paginate: {token: "data[-1].id", while: has_more}
  cursor: {field: created, format: epoch}
http:
  auth: {connection: stripe, as: bearer}
  delay: 100ms
key: id
fields:
  id: {}
  email: {}
  name: {}
  balance: {type: integer}  # In the currency's smallest unit.
  metadata: {type: json}
  created: {type: timestamp, format: epoch}

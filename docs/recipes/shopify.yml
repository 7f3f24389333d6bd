# A shop's products, from the REST Admin API. Connection `shopify`: the access token as password.
schedule: "@hourly"
api:
  url: https://your-shop.myshopify.com/admin/api/2025-07/products.json
  params:
    updated_at_min: "${since}"
    limit: 250
  records: products
  # The link is requested as given: beside `page_info`, Shopify refuses any filter.
  paginate: {next: link}
  cursor: {field: updated_at}
http:
  auth: {connection: shopify, as: header, name: X-Shopify-Access-Token}
  delay: 500ms
key: id
fields:
  id: {type: integer}
  title: {required: true}
  vendor: {}
  status: {}
  prices: {path: "variants[].price", type: decimal, many: true}
  updated_at: {type: timestamp}

# A shop's products, from the GraphQL Admin API. Connection `shopify`: the app's client ID as login, its secret as password.
schedule: "@hourly"
api:
  url: https://your-shop.myshopify.com/admin/api/2026-07/graphql.json
  method: POST
  body:
    query: |
      query ($filter: String, $after: String) {
        products(first: 250, after: $after, query: $filter) {
          pageInfo { hasNextPage endCursor }
          nodes { id title vendor status tags updatedAt priceRangeV2 { minVariantPrice { amount } } }
        }
      }
    variables: {filter: "updated_at:>'${since}'", after: "${page}"}
  records: data.products.nodes
  paginate:
    token: data.products.pageInfo.endCursor
    while: data.products.pageInfo.hasNextPage
  cursor: {field: updated_at, start: 2000-01-01}
  rules:  # The allowance of query cost is spent, and refills by the second.
    - {when: "errors[?extensions.code == 'THROTTLED']", then: retry}
http:
  # A token lasts a day. For an older app's lasting token, write `as: header` and leave out `token_url`.
  auth:
    connection: shopify
    as: oauth2
    token_url: https://your-shop.myshopify.com/admin/oauth/access_token
    name: X-Shopify-Access-Token
  delay: 2s
key: id
fields:
  id: {}
  title: {required: true}
  vendor: {}
  status: {}
  tags: {many: true}
  lowest_price: {path: priceRangeV2.minVariantPrice.amount, type: decimal}
  updated_at: {path: updatedAt, type: timestamp}

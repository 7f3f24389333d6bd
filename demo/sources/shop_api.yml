api:
  url: "${env.SHOP_URL}/api/products"
  params: {updated_since: "${since}"}
  records: items
  paginate: {next: next}
  cursor: {field: updated_at}
  deleted_if: deleted
key: [sku]
fields:
  sku: {}
  name: {required: true}
  price: {type: decimal, required: true}
  in_stock: {type: boolean}
  updated_at: {type: timestamp}

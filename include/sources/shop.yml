# A site with a sitemap. Point it at yours, and give it a schedule.
schedule: manual  # or "@daily"
site:
  sitemaps: [https://shop.example.com/sitemap.xml]
  include: ['/product/']
key: [sku]
fields:
  sku: {css: '#sku'}
  price: {css: .price, type: decimal, required: true}
  currency: {jsonld: Product.offers.priceCurrency}
  in_stock: {css: .stock, type: boolean, map: {In stock: true, Sold out: false}}

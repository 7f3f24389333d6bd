# An API that can be asked for what changed since a time. Point it at yours, and give it a schedule.
schedule: manual  # or "0 * * * *"
api:
  url: https://api.example.com/companies
  params: {updated_since: "${since}", limit: 1000}
  records: items
  paginate: {next: next}
  cursor: {field: updated_at}
key: [business_no]
fields:
  business_no: {pattern: '\d{10}'}
  name: {required: true, max_length: 199}
  updated_at: {type: timestamp}

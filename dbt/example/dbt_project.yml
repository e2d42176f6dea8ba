name: scd2_example
config-version: 2
profile: scd2_example

flags:
  send_anonymous_usage_stats: false

seeds:
  scd2_example:
    price_log:
      +column_types: {price: "numeric(10, 2)", changed_at: timestamptz}
    customer_changes:
      +column_types: {created_at: timestamptz, changed_at: timestamptz}
    orders:
      +column_types: {ordered_at: timestamptz}

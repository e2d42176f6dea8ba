snapshots:
  - name: customer_history
    relation: ref('customers')
    config:
      unique_key: customer_id
      strategy: check
      check_cols: all
      hard_deletes: invalidate
    data_tests:
      - scd2.valid_history

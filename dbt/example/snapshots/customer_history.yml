# An ordinary snapshot. macros/snapshot.sql hands it to scd2, also if dbt has built it before.
snapshots:
  - name: customer_history
    relation: ref('customers')
    config:
      unique_key: customer_id
      strategy: timestamp
      updated_at: updated_at
      hard_deletes: invalidate
    data_tests:
      - scd2.valid_history

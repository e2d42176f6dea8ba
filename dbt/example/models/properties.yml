models:
  - name: price_history
    description: One row for each price that a product had in a region.
    data_tests:
      - scd2.valid_history
      - scd2.no_missing_ranges

  - name: dim_customer
    description: One row for each city that a customer lived in.
    data_tests:
      - scd2.valid_history
      - scd2.expect_versions:
          name: a_move_is_history_and_an_email_is_not
          arguments:
            given:
              - {customer_id: 1, email: old@example.com, city: Oslo, changed_at: 2025-01-01}
              - {customer_id: 1, city: Bergen, changed_at: 2025-02-01}
              - {customer_id: 1, email: new@example.com, changed_at: 2025-03-01}
            expect:
              - {email: new@example.com, city: Oslo, valid_from: 2025-01-01, valid_to: 2025-02-01}
              - {email: new@example.com, city: Bergen, valid_from: 2025-02-01, valid_to: null}

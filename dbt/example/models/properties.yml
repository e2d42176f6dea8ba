models:
  - name: price_history
    description: One row for each price that a product had in a region.
    data_tests:
      - scd2.valid_history
      - scd2.no_missing_ranges

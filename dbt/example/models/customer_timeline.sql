-- One row for each stretch of time in which a customer's city and tier stayed the same.
{{ scd2.timeline([ref('dim_customer'), ref('customer_history')], columns=['city', 'tier']) }}

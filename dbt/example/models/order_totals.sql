-- Each order with the price and the customer's version that were valid when it was placed.
with orders as (select * from {{ ref('orders') }})

select o.order_id, c.customer_key, c.city, o.quantity * p.price as total
from orders o
{{ scd2.point_in_time_join(ref('price_history'), 'p', ['o.product', 'o.region'], 'o.ordered_at') }}
{{ scd2.point_in_time_join(ref('dim_customer'), 'c', 'o.customer_id', 'o.ordered_at') }}

with orders as (select * from {{ ref('orders') }})

select o.order_id, o.quantity * p.price as total
from orders o
{{ scd2.point_in_time_join(ref('price_history'), 'p', ['o.product', 'o.region'], 'o.ordered_at') }}

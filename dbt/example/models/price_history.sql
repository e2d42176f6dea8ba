{{ config(
    materialized='scd2',
    unique_key=['product', 'region'],
    updated_at='changed_at',
    check_cols=['price'],
) }}

select product, region, price, changed_at from {{ ref('price_log') }}

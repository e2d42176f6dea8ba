select product, region, price from {{ scd2.current_rows(ref('price_history')) }} prices

{# A subquery with the rows of scd2.states. The bounds are SQL. #}
{% macro states(relation, range_start=none, range_end=none, grain='day', key_filter=none) -%}
  {%- if execute -%}
    {{ scd2._reading_call(
         'states', relation, [range_start, range_end], {'grain': grain, 'key_filter': key_filter},
         'null::timestamptz as bucket_start, null::{0} as version') }}
  {%- endif -%}
{%- endmacro %}

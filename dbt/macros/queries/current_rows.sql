{# A subquery with the open version of each key that is alive. #}
{% macro current_rows(relation) -%}
  {%- if execute -%}
    {%- set history = scd2._history(relation, 'versions') -%}
    (select * from (select * from {{ relation }}) versions
     where {{ history.is_open }} and {{ history.is_alive }})
  {%- endif -%}
{%- endmacro %}

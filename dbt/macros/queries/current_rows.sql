{# A subquery with the open version of each key that is alive, or of periods the one in force now. #}
{% macro current_rows(relation) -%}
  {%- if execute -%}
    (select * from (select * from {{ relation }}) versions
     where {{ scd2._is_current(scd2._form(scd2._table(relation)), 'versions') }})
  {%- endif -%}
{%- endmacro %}

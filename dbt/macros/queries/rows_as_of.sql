{# A subquery with the version of each key that was valid at an instant, given as SQL. #}
{% macro rows_as_of(relation, instant) -%}
  {%- if execute -%}
    (select * from (select * from {{ relation }}) versions
     where {{ scd2._is_valid_at(scd2._form(scd2._table(relation)), 'versions',
                                scd2._expression(instant)) }})
  {%- endif -%}
{%- endmacro %}

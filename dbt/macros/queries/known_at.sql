{# A subquery with the rows that a history had at an instant, given as SQL. It needs keep_past. #}
{% macro known_at(relation, instant, key_filter=none) -%}
  {%- if execute -%}
    {{ scd2._reading_call('known_at', relation, [instant], {'key_filter': key_filter}, '(null::{0}).*') }}
  {%- endif -%}
{%- endmacro %}

{#
  The SELECT of scd2.timeline, in parentheses. histories is a list of relations, or maps aliases to
  relations. join_on maps an alias to the values of that history's key.
#}
{% macro timeline(histories, columns=none, join_on=none, full_join=false) -%}
  {%- if execute -%}
    ({{ scd2._timeline(scd2._aliased(histories), scd2._list(columns), join_on, full_join) }})
  {%- endif -%}
{%- endmacro %}

{#
  A join clause that finds, for each row on its left, the version that was valid at that row's
  instant. key has one expression for each key column, in the key's order.
#}
{% macro point_in_time_join(relation, alias, key, instant, join='left') -%}
  {%- if execute -%}
    {%- set form = scd2._form(scd2._table(relation)) -%}
    {%- set values = [key] if key is string else key -%}
    {%- if values | length != form.key | length -%}
      {%- do exceptions.raise_compiler_error(
            'point_in_time_join needs one expression for each key column of ' ~ relation.render()
            ~ ' (' ~ form.key | join(', ') ~ '), but got: ' ~ values | join(', ')) -%}
    {%- endif -%}
    {#- A right or a full join cannot be lateral. -#}
    {%- set probe = scd2._probe(relation, form, values, instant)
                    if 'right' not in join | lower and 'full' not in join | lower else none -%}
    {%- if probe -%}
      {{ join }} join lateral ({{ probe }}) {{ alias }} on true
    {%- else -%}
      {{ join }} join (select * from {{ relation }}) {{ alias }} on
      {#-
        Arrays match NULL with NULL and, unlike IS NOT DISTINCT FROM, allow a hash join. Each CASE
        only gives both sides one type: the planner folds it away.
      #}
      {%- for name in form.key %}
        {%- set column, value = alias ~ '.' ~ scd2._quote(name), values[loop.index0] %}
        array[case when true then {{ column }} else {{ value }} end]
          = array[case when false then {{ column }} else {{ value }} end] and
      {%- endfor %}
        {{ scd2._is_valid_at(form, alias, instant) }}
    {%- endif -%}
  {%- endif -%}
{%- endmacro %}


{# A subquery that finds the version by the history's index, or none without a definition or an index. #}
{% macro _probe(relation, form, values, instant) %}
  {% set literals = [] %}
  {% for value in values %}
    {% do literals.append(scd2._literal(value)) %}
  {% endfor %}
  {{ return(scd2._query_json(
       'select to_jsonb(scd2_engine.point_in_time_sql(target, ' ~ scd2._literal('(select * from ' ~ relation ~ ')')
       ~ ', array[' ~ literals | join(', ') ~ ']::text[], ' ~ scd2._literal(scd2._on_clock(form, instant)) ~ '))'
       ~ ' from scd2.definitions where target = to_regclass(' ~ scd2._name(scd2._table(relation)) ~ ')')) }}
{% endmacro %}

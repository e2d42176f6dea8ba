{# What the server makes of the options that a model's config leaves out. #}

{#
  The options that defining the target would store, the inferred ones and the defaults included. They
  depend on the session and on the target's earlier definition, so only the server can tell.
#}
{% macro _completed_options(relation, options) %}
  {% set pairs = [] %}
  {% for name, value in dict(options, source_query=sql | trim).items() if value is not none and name != 'force' %}
    {% do pairs.append(scd2._literal(name) ~ ', ' ~ scd2._literal(value) ~ '::text') %}
  {% endfor %}
  {{ return(scd2._query_json(
       'select options from scd2_engine.begin_define(' ~ scd2._name(relation)
       ~ ', jsonb_object(array[' ~ pairs | join(', ') ~ ']), false, scd2_engine.session_settings())')) }}
{% endmacro %}


{#
  scd2.define does not take a table with a unique key for a log, but it cannot see through a SELECT.
  The planner can: it drops a left join whose columns are not used only if no key can have two rows.
#}
{% macro _require_log(relation) %}
  {% set definition = scd2._definition(relation) %}
  {% set query %}
    explain (costs off)
    with scd2_keys as materialized (select {{ definition.key }} from (
      {{ definition.source_query }}
    ) model_rows)
    select from scd2_keys left join (
      {{ definition.source_query }}
    ) model_rows using ({{ definition.key }})
  {% endset %}
  {% set plan = scd2._query(query) | map('first') | list %}
  {# A SELECT of one constant row is dropped too, and says nothing about the rows to come. #}
  {% if plan[0].startswith('CTE Scan') and 'Scan' in plan[1:] | join %}
    {% do exceptions.raise_compiler_error(
         'The SELECT has one row for each unique_key, so it is no log. Read as one, it would show no deletions. '
         ~ "Set strategy='timestamp' if updated_at moves with each change, 'check' to compare the columns, "
         ~ "or 'log' if the source is refilled with new changes for each run.") %}
  {% endif %}
{% endmacro %}

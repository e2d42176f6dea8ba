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

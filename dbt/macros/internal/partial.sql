{# --empty and --sample, under which the compiled SQL reads only a part of the source. #}

{% macro _is_partial() %}
  {{ return(true if invocation_args_dict.get('empty') or invocation_args_dict.get('sample') else false) }}
{% endmacro %}


{#
  A catch-up would take a sample for complete history, so the next run replaces such a table.
  The constraint that marks it admits no further row, and so no real history can be lost with it.
  Its comment stands in for the definition, for the macros that read the table.
#}
{% macro _mark_as_sample(relation) %}
  {% set options = dict(scd2._repeatable_definition(relation), stored_form=scd2._stored_form(relation)) %}
  {# One at a time, since Citus hands an ALTER TABLE to the shards with all that was sent along. #}
  {% do scd2._execute('select ' ~ scd2._call('forget', relation)) %}
  {% do scd2._execute('alter table ' ~ relation ~ ' add constraint scd2_sample_only check (false) not valid') %}
  {% do scd2._execute('comment on constraint scd2_sample_only on ' ~ relation ~ ' is ' ~ scd2._literal(options)) %}
{% endmacro %}


{# The definition and stored form that a sample was built with, or none for any other relation. #}
{% macro _sample(relation) %}
  {{ return(scd2._query_json(
       "select coalesce(obj_description(oid, 'pg_constraint'), '{}') from pg_catalog.pg_constraint"
       ~ " where conname = 'scd2_sample_only' and conrelid = to_regclass(" ~ scd2._name(relation) ~ ')')) }}
{% endmacro %}


{% macro _is_sample(relation) %}
  {{ return(scd2._sample(relation) is not none) }}
{% endmacro %}

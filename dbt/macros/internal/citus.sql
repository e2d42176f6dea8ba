{# A table that Citus distributes. Its shards commit separately, so a run cannot share the build's transaction. #}

{% macro _is_distributed(relation) %}
  {% if not scd2._query("select to_regclass('pg_catalog.pg_dist_partition') is not null")[0][0] %}
    {{ return(false) }}
  {% endif %}
  {{ return(scd2._query('select exists (select from pg_catalog.pg_dist_partition where logicalrelid = to_regclass('
                        ~ scd2._name(relation) ~ '))')[0][0]) }}
{% endmacro %}


{# Commits the definition, and leaves no transaction open for the runs. #}
{% macro _commit_for_shards(audit) %}
  {% if audit %}
    {% do exceptions.raise_compiler_error(
         'An audit cannot take back a run on a distributed table, so use the test scd2.valid_history instead.') %}
  {% endif %}
  {% do scd2._commit() %}
{% endmacro %}


{# The views would have to stay dropped while the run commits, and a failure would lose them. #}
{% macro _refuse_views_on_shards(relation, views) %}
  {% if views | length and scd2._is_distributed(relation) %}
    {% do exceptions.raise_compiler_error(
         'A column of a distributed table cannot grow under a view, so drop '
         ~ views | map(attribute='name') | join(', ') ~ ', and run this model and those that follow it.') %}
  {% endif %}
{% endmacro %}

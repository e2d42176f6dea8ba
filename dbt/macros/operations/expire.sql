{# For dbt run-operation: calls scd2.expire on a model, a snapshot or a table. #}
{% macro expire(target=none, older_than=none, force=false) %}
  {% do scd2._operation('expire', target, {'older_than': older_than},
                        {'force': scd2._boolean('force', force)}) %}
{% endmacro %}

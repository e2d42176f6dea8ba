{# For dbt run-operation: calls scd2.rename_column on a model, a snapshot or a table. #}
{% macro rename_column(target=none, old_name=none, new_name=none, expressions=none) %}
  {% do scd2._operation('rename_column', target, {'old_name': old_name, 'new_name': new_name},
                        {'expressions': expressions}) %}
{% endmacro %}

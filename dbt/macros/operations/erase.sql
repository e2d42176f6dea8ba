{# For dbt run-operation: calls scd2.erase on a model, a snapshot or a table. #}
{% macro erase(target=none, key_filter=none, columns=none, force=false, cascade=true) %}
  {% if columns is not none and not columns %}
    {% do exceptions.raise_compiler_error('columns is empty. Leave it out to erase whole rows.') %}
  {% endif %}
  {% do scd2._operation('erase', target, {'key_filter': key_filter},
                        {'columns': scd2._list(columns), 'force': scd2._boolean('force', force),
                         'cascade': cascade is none or scd2._boolean('cascade', cascade)}) %}
{% endmacro %}

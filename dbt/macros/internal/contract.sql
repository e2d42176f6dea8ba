{# A contract lists the table's columns: those of the SELECT, and the bookkeeping ones. #}
{% macro _enforce_contract(relation, options, create) %}
  {% set bookkeeping = scd2._bookkeeping_columns(options).values() | list %}
  {% set listed = model.columns.values() | map(attribute='name') | map('lower') | list %}
  {% for name in bookkeeping if name | lower not in listed %}
    {% do exceptions.raise_compiler_error(
         'The contract lacks the column ' ~ name ~ '. It must list the columns that scd2 adds: '
         ~ bookkeeping | join(', ') ~ '.') %}
  {% endfor %}

  {% if create %}
    {% call statement() %}
      create table {{ relation }} {{ get_table_columns_and_constraints() }}
    {% endcall %}
  {% endif %}

  {% set columns %}
    select model_rows.*
           {%- for name in bookkeeping %}, stored.{{ scd2._quote(name) }}{% endfor %}
    from (
      {{ sql }}
    ) model_rows, {{ relation }} stored
  {% endset %}
  {% do get_assert_columns_equivalent(columns) %}
{% endmacro %}

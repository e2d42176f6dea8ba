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
    select {{ scd2._stored_source_columns(options) }}
           {%- for name in bookkeeping %}, stored.{{ scd2._quote(name) }}{% endfor %}
    from (
      {{ sql }}
    ) model_rows, {{ relation }} stored
  {% endset %}
  {% do get_assert_columns_equivalent(columns) %}
{% endmacro %}


{# Does for the table of a contract what scd2.define does for one that it creates itself. #}
{% macro _withhold_defaults(relation) %}
  {% set query %}
    select scd2_engine.withhold_defaults(scd2_engine.closed_by('{pg_catalog.pg_class}', array[id]), id)
    from (select {{ scd2._name(relation) }}::regclass::oid) created (id)
  {% endset %}
  {% do scd2._relay(scd2._query_with_messages(query)[1]) %}
{% endmacro %}


{# A period's start and end, and a time that is named like valid_from, are not stored a second time. #}
{% macro _stored_source_columns(options) %}
  {% if options.strategy != 'periods'
        and scd2._unquote(options.updated_at or '') != scd2._bookkeeping_columns(options).valid_from %}
    {{ return('model_rows.*') }}
  {% endif %}
  {% set ends = [scd2._unquote(options.updated_at or ''), scd2._unquote(options.valid_until or '')] %}
  {% set columns = [] %}
  {% for name in get_columns_in_query(sql) if name not in ends and name | lower not in ends %}
    {% do columns.append('model_rows.' ~ scd2._quote(name)) %}
  {% endfor %}
  {{ return(columns | join(', ')) }}
{% endmacro %}


{# dbt compares a contract with the SELECT, whose new columns and types a history need not take. #}
{% macro _check_table_against_contract(relation, on_schema_change) %}
  {% if on_schema_change != 'ignore' or not config.get('contract').enforced %}
    {{ return(none) }}
  {% endif %}
  {% set stored = {} %}
  {% for column in get_column_schema_from_query('select * from ' ~ relation) %}
    {% do stored.update({column.name: column.dtype}) %}
  {% endfor %}
  {% for column in get_column_schema_from_query(get_empty_schema_sql(model.columns))
       if stored.get(column.name) != column.dtype %}
    {% do exceptions.raise_compiler_error(
         'The contract lists the column ' ~ column.name ~ ' as ' ~ column.dtype ~ ', but the table '
         ~ ('has it as ' ~ stored[column.name] if column.name in stored else 'lacks it')
         ~ ". Set on_schema_change='append_new_columns', which adds and widens columns, "
         ~ 'or change the table with ALTER TABLE.') %}
  {% endfor %}
{% endmacro %}

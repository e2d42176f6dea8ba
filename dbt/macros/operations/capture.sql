{#
  For on-run-start or dbt run-operation: captures a table's changes, and merges those that wait. A
  model cannot do this, since its SELECT is no table. Other arguments are options of scd2.define.
#}
{% macro capture(target=none, source=none) %}
  {% set options = {} %}
  {% for name, value in kwargs.items() %}
    {% do options.update({name: scd2._list(value) if value is sequence and value is not mapping else value}) %}
  {% endfor %}
  {% if not execute %}
    {{ return('') }}
  {% endif %}
  {% for name, value in {'target': target, 'source': source}.items() if value is none %}
    {% do exceptions.raise_compiler_error('scd2.capture needs the argument ' ~ name ~ '.') %}
  {% endfor %}
  {% do scd2._require_scd2() %}

  {# A bare name is in the schema of dbt's target, which dbt has not always created by now. #}
  {% if target is string and '.' not in target %}
    {% set schema = api.Relation.create(database=context['target'].database, schema=context['target'].schema) %}
    {% if not adapter.check_schema_exists(schema.database, schema.schema) %}
      {% do adapter.create_schema(schema) %}
    {% endif %}
    {% set target = adapter.quote(schema.schema) ~ '.' ~ target %}
  {% endif %}
  {% set name = scd2._literal(target | string) %}
  {% set arguments = [name] + scd2._named(dict(options, source=source | string, strategy='capture')) %}

  {# Writers may wait for the first statement, and need not wait for the second. #}
  {% for query in ['select scd2_engine.redefine(' ~ arguments | join(', ') ~ ')', 'call scd2.merge(' ~ name ~ ')'] %}
    {% do scd2._begin() %}
    {% do scd2._set_note() %}
    {% set messages = scd2._query_with_messages(query)[1] %}
    {% do scd2._commit() %}
    {% do scd2._relay(messages) %}
  {% endfor %}
  {{ return('') }}
{% endmacro %}

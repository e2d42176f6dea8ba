{#
  Calls a procedure on a history and commits, which dbt run-operation leaves to the macro. The
  history is a node's name, a schema and a table, or a relation. A clone is never written through.
#}
{% macro _operation(procedure, history, required, optional={}) %}
  {% if not execute %}
    {{ return(none) }}
  {% endif %}
  {% for name, value in dict(target=history, **required).items() if value is none %}
    {% do exceptions.raise_compiler_error('scd2.' ~ procedure ~ ' needs the argument ' ~ name ~ '.') %}
  {% endfor %}
  {% do scd2._require_scd2() %}

  {% set name = scd2._literal(history) if history is string and '.' in history
                else scd2._name(ref(history) if history is string else history) %}
  {% set arguments = [name] + scd2._named(dict(required, **optional)) %}
  {% do scd2._begin() %}
  {% do scd2._set_note() %}
  {% set messages = scd2._query_with_messages('call scd2.' ~ procedure ~ '(' ~ arguments | join(', ') ~ ')')[1] %}
  {% do scd2._commit() %}
  {% do scd2._relay(messages) %}
{% endmacro %}

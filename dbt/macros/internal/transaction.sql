{#
  One transaction for a build. dbt-postgres never sends BEGIN: its driver does, but only for the
  first transaction of a connection, and not at all with autocommit.
#}

{# The driver's connection. SHOW takes no snapshot, so a hook can still set the isolation level. #}
{% macro _connection() %}
  {{ return(adapter.add_query('show transaction_isolation')[0].handle) }}
{% endmacro %}


{# Opens a transaction, unless one is open. #}
{% macro _begin() %}
  {% if scd2._connection().get_transaction_status() == 0 %}
    {% call statement() %}begin{% endcall %}
  {% endif %}
{% endmacro %}


{% macro _commit() %}
  {% set connection = scd2._connection() %}
  {# With autocommit, dbt only notes that the transaction is over. #}
  {% if connection.autocommit and connection.get_transaction_status() != 0 %}
    {% call statement() %}commit{% endcall %}
  {% endif %}
  {% do adapter.commit() %}
{% endmacro %}


{# Leaves the connection as dbt hands it to a materialization, whatever has been looked up. #}
{% macro _start_afresh() %}
  {% do scd2._commit() %}
  {% if not target.autocommit %}
    {% do scd2._begin() %}
  {% endif %}
{% endmacro %}


{# Names this invocation in scd2.runs, for the open transaction. A note of the user's own stays. #}
{% macro _set_note() %}
  {% do scd2._execute("select set_config('scd2.note', " ~ scd2._literal(invocation_id) ~ ', true)'
                      ~ " where coalesce(current_setting('scd2.note', true), '') = ''") %}
{% endmacro %}


{# Runs the pre-hooks and the header, and leaves the build's transaction open. #}
{% macro _run_pre_hooks() %}
  {% do scd2._commit() %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% for hook in pre_hooks if hook.transaction %}
    {% do scd2._begin() %}
    {% set text = render(hook.sql) | trim %}
    {% if scd2._refuses_transaction(text) %}
      {% do scd2._commit() %}
    {% endif %}
    {% do scd2._execute(text) %}
  {% endfor %}
  {% do scd2._begin() %}
  {% do scd2._execute(config.get('sql_header')) %}
{% endmacro %}


{# Runs the post-hooks that belong in the transaction, and returns those that must follow it. #}
{% macro _run_post_hooks() %}
  {% set later = [] %}
  {% for hook in post_hooks if hook.transaction %}
    {% set text = render(hook.sql) | trim %}
    {% do later.append(text) if scd2._refuses_transaction(text) else scd2._execute(text) %}
  {% endfor %}
  {{ return(later) }}
{% endmacro %}


{# With autocommit, dbt runs such a hook although it is not marked "transaction: false". #}
{% macro _refuses_transaction(text) %}
  {{ return(modules.re.match(
       '(?is)(?:\\s|--[^\\n]*\\n|/\\*(?:(?!\\*/).)*\\*/)*'
       ~ '(?:vacuum|(?:create\\s+(?:unique\\s+)?index|drop\\s+index'
       ~ '|reindex\\b[^;]*|alter\\s+table\\b[^;]*)\\s+concurrently)\\b', text) is not none) }}
{% endmacro %}


{# Begins work that is not meant to last, and returns the statement that takes it back. #}
{% macro _try_out() %}
  {% set is_open = scd2._connection().get_transaction_status() != 0 %}
  {% do scd2._execute('savepoint scd2' if is_open else 'begin') %}
  {{ return('rollback to scd2; release scd2' if is_open else 'rollback') }}
{% endmacro %}

{# Writing SQL, and talking to the extension. #}

{% macro _literal(value) %}
  {% if value is none %}
    {{ return('null') }}
  {% elif value is boolean %}
    {{ return(value | lower) }}
  {% endif %}
  {% set text = tojson(value) if value is mapping else value | string %}
  {{ return("'" ~ text | replace("'", "''") ~ "'") }}
{% endmacro %}


{% macro _quote(name) %}
  {{ return('"' ~ name | replace('"', '""') ~ '"') }}
{% endmacro %}


{# The name that PostgreSQL reads in an identifier. #}
{% macro _unquote(identifier) %}
  {% set text = identifier | trim %}
  {{ return(text[1:-1] | replace('""', '"') if text.startswith('"') else text | lower) }}
{% endmacro %}


{% macro _identifier_pattern() %}
  {{ return('"(?:[^"]|"")+"|[^\\W\\d][\\w$]*') }}
{% endmacro %}


{# The relation's name as a literal, without the filter that --empty and --sample wrap it in. #}
{% macro _name(relation) %}
  {{ return(scd2._literal(relation.include(database=false).render())) }}
{% endmacro %}


{# A call of scd2.<routine> on a target, with those named arguments that are set. #}
{% macro _call(routine, relation, arguments={}) %}
  {% set parts = [scd2._name(relation)] %}
  {% for name, value in arguments.items() if value is not none %}
    {% do parts.append(name ~ ' => ' ~ scd2._literal(value)) %}
  {% endfor %}
  {{ return('scd2.' ~ routine ~ '(' ~ parts | join(',\n    ') ~ ')') }}
{% endmacro %}


{# Unlike run_query, this opens the transaction that dbt later commits. #}
{% macro _query(query) %}
  {% call statement('scd2', fetch_result=true) %}{{ query }}{% endcall %}
  {{ return(load_result('scd2').table.rows) }}
{% endmacro %}


{# Like _query, and also returns the server's notices and warnings, which dbt would discard. #}
{% macro _query_with_messages(query) %}
  {% set notices = adapter.add_query('set local client_min_messages = notice')[0].handle.notices %}
  {% do notices.clear() %}
  {% set rows = scd2._query(query) %}
  {{ return((rows, notices | map('trim') | list)) }}
{% endmacro %}


{% macro _log(message) %}
  {% do log('scd2: ' ~ model.name ~ ': ' ~ message, info=true) %}
{% endmacro %}


{% macro _relay(messages) %}
  {% for message in messages %}
    {% if message.startswith('WARNING') %}
      {% do exceptions.warn('scd2: ' ~ model.name ~ ': ' ~ message) %}
    {% else %}
      {% do scd2._log(message) %}
    {% endif %}
  {% endfor %}
{% endmacro %}


{% macro _require_extension() %}
  {% set state = run_query(
       "select exists (select from pg_catalog.pg_extension where extname = 'scd2'),
               exists (select from pg_catalog.pg_available_extensions where name = 'scd2')")[0] %}
  {% if not state[0] %}
    {% do exceptions.raise_compiler_error(
         'The scd2 extension is not installed in database "' ~ target.dbname ~ '". '
         ~ ('' if state[1] else
            'The server does not have its files: on the server, run "make && make install" in '
            ~ 'the source directory of scd2. ')
         ~ 'As a superuser, run in that database: CREATE EXTENSION scd2;') %}
  {% endif %}
{% endmacro %}


{# The stored options of a target, or none. #}
{% macro _definition(relation) %}
  {% set rows = run_query('select to_jsonb(d)::text from scd2.definitions d where d.target = '
                          ~ 'to_regclass(' ~ scd2._name(relation) ~ ')') %}
  {{ return(fromjson(rows[0][0]) if rows | length else none) }}
{% endmacro %}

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


{# For AT TIME ZONE, which reads CET as an abbreviation without summer time unless a colon leads. #}
{% macro _zone(name) %}
  {{ return(scd2._literal(':' ~ name if name.isalpha() else name)) }}
{% endmacro %}


{# A bare date would be read as a subtraction. #}
{% macro _expression(value) %}
  {% set is_date = modules.re.match('\\d{4}-\\d\\d?-\\d', value | string) %}
  {{ return(scd2._literal(value) if is_date else value) }}
{% endmacro %}


{# The arguments that are set, in named notation. #}
{% macro _named(arguments) %}
  {% set parts = [] %}
  {% for name, value in arguments.items() if value is not none %}
    {% do parts.append(name ~ ' => ' ~ scd2._literal(value)) %}
  {% endfor %}
  {{ return(parts) }}
{% endmacro %}


{# A call of one of scd2's routines on a target. #}
{% macro _call(routine, relation, arguments={}, schema='scd2') %}
  {% set parts = [scd2._name(relation)] + scd2._named(arguments) %}
  {{ return(schema ~ '.' ~ routine ~ '(' ~ parts | join(',\n    ') ~ ')') }}
{% endmacro %}


{# Runs SQL, if there is any. #}
{% macro _execute(text) %}
  {% if text %}
    {% call statement() %}{{ text }}{% endcall %}
  {% endif %}
{% endmacro %}


{% macro _query(query) %}
  {{ return(run_query(query).rows) }}
{% endmacro %}


{# The JSON value that a query selects, or none if it gives no row. #}
{% macro _query_json(query) %}
  {% set rows = scd2._query('select value::text from (' ~ query ~ ') found (value)') %}
  {{ return(fromjson(rows[0][0]) if rows | length else none) }}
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


{# The stored options of a target, or none. #}
{% macro _definition(relation) %}
  {{ return(scd2._query_json('select to_jsonb(d) from scd2.definitions d where d.target = '
                             ~ 'to_regclass(' ~ scd2._name(relation) ~ ')')) }}
{% endmacro %}

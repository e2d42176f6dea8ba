{# What the query macros and the generic tests need to know about a target. #}

{% macro _column_type(relation, name) %}
  {% set rows = run_query(
       'select atttypid::regtype::text from pg_catalog.pg_attribute where attrelid = to_regclass('
       ~ scd2._name(relation) ~ ') and attname = ' ~ scd2._literal(name)) %}
  {{ return(rows[0][0] if rows | length else none) }}
{% endmacro %}


{# In a unit test, ref() gives a CTE that is named after the table, and there is no graph. #}
{% macro _real_relation(relation) %}
  {% if relation.identifier.startswith('__dbt__cte__') %}
    {% set query %}
      select n.nspname::text, c.relname::text
      from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
      where '__dbt__cte__' || c.relname = {{ scd2._literal(relation.identifier) }}
        and (c.oid in (select target from scd2.definitions)
             or c.oid in (select conrelid from pg_catalog.pg_constraint
                          where conname = 'scd2_sample_only'))
        and has_schema_privilege(n.oid, 'usage')
      order by starts_with(n.nspname, {{ scd2._literal(target.schema) }}) desc, n.nspname
      limit 1
    {% endset %}
    {% for schema, identifier in run_query(query) %}
      {{ return(api.Relation.create(schema=schema, identifier=identifier)) }}
    {% endfor %}
  {% endif %}
  {{ return(relation) }}
{% endmacro %}


{# A clone, and a snapshot that dbt keeps, have no definition, but their node has a config. #}
{% macro _configured_options(relation) %}
  {% set nodes = graph.get('nodes', {}).values()
       | selectattr('config.materialized', 'in', ('scd2', 'snapshot'))
       | selectattr('alias', 'eq', relation.identifier) | list %}
  {% for node in nodes | selectattr('schema', 'eq', relation.schema) | list or nodes %}
    {{ return(scd2._snapshot_options(node.config) if node.resource_type == 'snapshot'
              else scd2._model_options(node.config)) }}
  {% endfor %}
  {% do exceptions.raise_compiler_error(
       relation.render() ~ ' has no scd2 definition, so its bookkeeping columns are unknown.') %}
{% endmacro %}


{# The pieces of SQL that select versions of a target, under an alias. #}
{% macro _history(relation, alias) %}
  {% do scd2._require_extension() %}
  {% set relation = scd2._real_relation(relation) %}
  {% set options = scd2._definition(relation) or scd2._sample_options(relation)
                   or scd2._configured_options(relation) %}
  {% set names = scd2._bookkeeping_columns(options) %}
  {% set history = {
       'key': scd2._key_columns(options) if options.key else [],
       'zone': scd2._literal(options.time_zone) if options.time_zone
               else "current_setting('TimeZone')" if options.layout == 'dbt' else "'UTC'",
       'has_zone': scd2._column_type(relation, names.valid_from)
                   not in ('date', 'timestamp without time zone')} %}
  {% for role in ('valid_from', 'valid_to') %}
    {% do history.update({role: alias ~ '.' ~ scd2._quote(names[role])}) %}
  {% endfor %}

  {% set is_open = history.valid_to ~ ' is null' %}
  {% if options.valid_to_current %}
    {% set is_open = is_open ~ ' or ' ~ history.valid_to ~ ' = '
                     ~ scd2._instant(history, scd2._literal(options.valid_to_current)) %}
  {% endif %}
  {# dbt's layout has 'True' and 'False' as text. #}
  {% do history.update(
       is_open='(' ~ is_open ~ ')',
       is_alive=alias ~ '.' ~ scd2._quote(names.is_deleted) ~ '::boolean is not true'
                if names.is_deleted else 'true') %}
  {{ return(history) }}
{% endmacro %}


{# An expression, read as the extension reads a bound, for comparing with valid_from. #}
{% macro _instant(history, expression) %}
  {# The first branch spares a join one conversion through text for each pair of rows. #}
  {% set instant = 'case pg_typeof(' ~ expression ~ ") when 'timestamptz'::regtype then ("
                   ~ expression ~ ')::timestamptz else scd2.to_timestamptz(' ~ expression ~ ', '
                   ~ history.zone ~ ') end' %}
  {{ return(instant if history.has_zone else '(' ~ instant ~ ' at time zone ' ~ history.zone ~ ')') }}
{% endmacro %}


{% macro _valid_at(history, expression) %}
  {% set instant = scd2._instant(history, expression) %}
  {{ return(history.valid_from ~ ' <= ' ~ instant
            ~ '\n  and (' ~ history.valid_to ~ ' is null or ' ~ history.valid_to ~ ' > ' ~ instant ~ ')'
            ~ '\n  and ' ~ history.is_alive) }}
{% endmacro %}


{# Whether a generic test has anything to look at. It must not pass on a table that scd2 does not keep. #}
{% macro _is_testable(relation) %}
  {% if not execute %}
    {{ return(false) }}
  {% elif relation is string %}
    {% do exceptions.raise_compiler_error('The tests of scd2 look at a whole table and take no "where".') %}
  {% endif %}
  {% do scd2._require_extension() %}
  {{ return(not scd2._is_partial() and not scd2._is_sample(relation)) }}
{% endmacro %}

{# From what ref() gives to the table that holds the history. #}

{# The table itself, where the relation is a unit test's stand-in for it or a clone of it. #}
{% macro _table(relation) %}
  {% do scd2._require_scd2() %}
  {% if relation is string %}
    {% do exceptions.raise_compiler_error(
         'scd2 takes a history as ref() or source() gives it, not as the text ' ~ relation ~ '.') %}
  {% endif %}
  {% for schema, identifier in scd2._query(scd2._mocked_table(relation) if scd2._is_mock(relation)
                                           else scd2._cloned_table(relation)) %}
    {{ return(scd2._table(api.Relation.create(schema=schema, identifier=identifier))) }}
  {% endfor %}
  {{ return(relation) }}
{% endmacro %}


{# In a unit test, ref() gives a CTE that is named after the table, and there is no graph. #}
{% macro _is_mock(relation) %}
  {{ return(relation.identifier.startswith('__dbt__cte__')) }}
{% endmacro %}


{% macro _mocked_table(relation) %}
  select n.nspname::text, c.relname::text
  from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
  where '__dbt__cte__' || c.relname = {{ scd2._literal(relation.identifier) }}
    and (c.oid in (select target from scd2.definitions)
         or c.oid in (select conrelid from pg_catalog.pg_constraint where conname = 'scd2_sample_only'))
    and has_schema_privilege(n.oid, 'usage')
  order by starts_with(n.nspname, {{ scd2._literal(target.schema) }}) desc, n.nspname
  limit 1
{% endmacro %}


{# dbt clone leaves a view that is a plain SELECT * of one relation. #}
{% macro _cloned_table(relation) %}
  select distinct n.nspname::text, c.relname::text
  from pg_catalog.pg_rewrite r
  join pg_catalog.pg_depend d on (d.classid, d.objid) = (r.tableoid, r.oid)
  join pg_catalog.pg_class c on (c.tableoid, c.oid) = (d.refclassid, d.refobjid) and c.oid <> r.ev_class
  join pg_catalog.pg_namespace n on n.oid = c.relnamespace
  where r.ev_class = (select oid from pg_catalog.pg_class
                      where oid = to_regclass({{ scd2._name(relation) }}) and relkind = 'v')
    {#- Before PostgreSQL 16 the columns are printed with their table. #}
    and regexp_replace(replace(pg_get_viewdef(r.ev_class), ' ' || quote_ident(c.relname) || '.', ' '),
                       '\n +', ' ', 'g')
        = (select format(' SELECT %s FROM %s;', string_agg(quote_ident(attname), ', ' order by attnum),
                         c.oid::regclass)
           from pg_catalog.pg_attribute where attrelid = r.ev_class)
{% endmacro %}


{% macro _column_type(relation, name) %}
  {% set rows = scd2._query(
       'select atttypid::regtype::text from pg_catalog.pg_attribute where attrelid = to_regclass('
       ~ scd2._name(relation) ~ ') and attname = ' ~ scd2._literal(name)) %}
  {{ return(rows[0][0] if rows | length else none) }}
{% endmacro %}


{# The table that a generic test looks at, or none if it has nothing to look at. #}
{% macro _tested_table(relation) %}
  {% if not execute %}
    {{ return(none) }}
  {% elif relation is string %}
    {% do exceptions.raise_compiler_error('The tests of scd2 look at a whole table and take no "where".') %}
  {% endif %}
  {% set table = scd2._table(relation) %}
  {{ return(none if scd2._is_partial() or scd2._is_sample(table) else table) }}
{% endmacro %}

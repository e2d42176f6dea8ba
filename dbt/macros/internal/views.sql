{# PostgreSQL changes no column's type under a view, so such views are made again around the run. #}

{# Drops the views that keep a column from growing, and returns the statements that restore them. #}
{% macro _set_views_aside(relation) %}
  {% set has_views %}
    select from pg_catalog.pg_depend
    where classid = 'pg_catalog.pg_rewrite'::regclass and refclassid = 'pg_catalog.pg_class'::regclass
      and refobjid = {{ scd2._name(relation) }}::regclass
      and has_database_privilege(current_database(), 'temporary')
  {% endset %}
  {% if not scd2._query('select exists (' ~ has_views ~ ')')[0][0] %}
    {{ return([]) }}
  {% endif %}

  {% do scd2._execute('create temporary view scd2_source as select * from (\n' ~ sql ~ '\n) model_rows') %}
  {% set views = scd2._query(scd2._views_in_the_way(relation)) %}
  {# Citus does not know the name pg_temp in a DROP VIEW. #}
  {% do scd2._execute('drop view ' ~ scd2._query('select pg_my_temp_schema()::regnamespace::text')[0][0]
                      ~ '.scd2_source') %}
  {% do scd2._refuse_views_on_shards(relation, views) %}

  {% for view in views | reverse %}
    {% do scd2._execute('drop ' ~ view['kind'] ~ ' ' ~ view['name']) %}
  {% endfor %}
  {% if views | length %}
    {% do scd2._log('a column has grown, so these views are made again: '
                    ~ views | map(attribute='name') | join(', ')) %}
  {% endif %}
  {# Those that scd2 made come back with their old text, and have yet to follow the run. #}
  {% set follow %}
    select scd2_engine.as_owner(id, format('select scd2_engine.follow_target(%L, false)', id::oid))
    from cast({{ scd2._name(relation) }} as regclass) id
  {% endset %}
  {{ return(views | map(attribute='script') | list + ([follow] if views | length else [])) }}
{% endmacro %}


{# The views on columns that are wider in scd2_source, and the views on those, innermost first. #}
{% macro _views_in_the_way(relation) %}
  with recursive uses as (
    select distinct r.ev_class as view, d.refobjid as relation, d.refobjsubid as attnum
    from pg_catalog.pg_depend d join pg_catalog.pg_rewrite r on r.oid = d.objid
    where d.classid = 'pg_catalog.pg_rewrite'::regclass
      and d.refclassid = 'pg_catalog.pg_class'::regclass
      and r.rulename = '_RETURN' and r.ev_class <> d.refobjid
  ), columns as (
    {#- An array grows with its elements, and a domain is stored as its base type. #}
    select attrelid, attnum, attname, coalesce(nullif(typbasetype, 0), nullif(typelem, 0), atttypid) as type,
           greatest(atttypmod, typtypmod) as size, typcategory
    from pg_catalog.pg_attribute join pg_catalog.pg_type t on t.oid = atttypid
    where attgenerated = ''
  ), blocking (view, depth) as (
    select uses.view, 1
    from columns stored
    join columns source on source.attrelid = 'pg_temp.scd2_source'::regclass and source.attname = stored.attname
    join uses on (uses.relation, uses.attnum) = (stored.attrelid, stored.attnum)
    where stored.attrelid = {{ scd2._name(relation) }}::regclass
      and case when stored.type = source.type or stored.type in ('text'::regtype, 'varchar'::regtype)
               then stored.size >= 0 and source.size not between 0 and stored.size
                    {#- No time has more than six digits after the second. #}
                    and (stored.typcategory, stored.size) <> ('D', 6)
               else (stored.type, source.type) in (
                 select castsource, casttarget from pg_catalog.pg_cast where castcontext = 'i') end
    union
    select uses.view, depth + 1 from blocking join uses on uses.relation = blocking.view
  )
  select kind, name, concat_ws(E';\n',
    format('create %s %s %s as %s', kind, name,
           'with (' || array_to_string(c.reloptions, ', ') || ')', rtrim(pg_get_viewdef(c.oid), ';')),
    format('alter %s %s owner to %s', kind, name, c.relowner::regrole),
    format('comment on %s %s is %L', kind, name, obj_description(c.oid, 'pg_class')),
    (select string_agg(format('comment on column %s.%I is %L', name, attname, description), ';')
     from pg_catalog.pg_attribute, col_description(attrelid, attnum) description
     where attrelid = c.oid and description is not null),
    (select string_agg(pg_get_indexdef(indexrelid), ';') from pg_catalog.pg_index where indrelid = c.oid),
    (select string_agg(pg_get_triggerdef(oid), ';') from pg_catalog.pg_trigger where tgrelid = c.oid),
    (select string_agg(pg_get_ruledef(oid), '') from pg_catalog.pg_rewrite
     where ev_class = c.oid and rulename <> '_RETURN'),
    {# Default privileges apply to a new view, though they may have been revoked from the old. #}
    (select string_agg(format('revoke all on %s from %s', name, {{ scd2._grantee() }}), ';')
     from pg_catalog.pg_default_acl, aclexplode(defaclacl) where grantee <> c.relowner),
    (select string_agg(format('grant %s %s on %s to %s %s', privilege_type, column_list, name,
                              {{ scd2._grantee() }},
                              case when is_grantable then 'with grant option' end), ';')
     from (select null, c.relacl
           union all
           select format('(%I)', attname), attacl from pg_catalog.pg_attribute where attrelid = c.oid
          ) lists (column_list, acl), aclexplode(acl))) as script
  from (select view, max(depth) as depth from blocking group by view) views
  join pg_catalog.pg_class c on c.oid = views.view,
  lateral (select case c.relkind when 'm' then 'materialized view' else 'view' end as kind,
                  c.oid::regclass::text as name) named
  order by depth, name
{% endmacro %}


{% macro _grantee() -%}
  case grantee when 0 then 'public' else grantee::regrole::text end
{%- endmacro %}

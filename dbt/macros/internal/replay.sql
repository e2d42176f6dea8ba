{# Trying a definition out on given rows, in temporary tables and a transaction that is taken back. #}

{# Returns, and logs, the differences between the history that the runs build and the expected rows. #}
{% macro _replay(relation, runs, expect) %}
  {% set table = scd2._table(relation) %}
  {% set definition = scd2._repeatable_definition(table) or scd2._sample(table) %}
  {% if not (definition and definition.source_query) %}
    {% do exceptions.raise_compiler_error(
         table.render() ~ ' has no scd2 definition with a source_query. Let scd2 build it first.') %}
  {% endif %}
  {% set history = api.Relation.create(schema='pg_temp', identifier='scd2_history') %}

  {% set take_back = scd2._try_out() %}
  {% do scd2._execute('set local timezone = ' ~ scd2._literal(definition.time_zone)
                      ~ ';\ncreate temporary table scd2_given as select * from (\n'
                      ~ definition.source_query ~ '\n) model_rows with no data') %}
  {% do scd2._define_like(history, dict(definition, source_query='select * from pg_temp.scd2_given')) %}
  {% for run in runs %}
    {% if run is not mapping or 'given' not in run or run | reject('in', ('given', 'as_of')) | list %}
      {% do exceptions.raise_compiler_error('Each of runs has given, and may have as_of, unlike ' ~ run) %}
    {% elif definition.strategy not in ('log', 'dumps') %}
      {% do scd2._execute('delete from scd2_given') %}
    {% endif %}
    {% do scd2._insert_rows('scd2_given', run.given) %}
    {% do scd2._execute('select from ' ~ scd2._call('apply', history, {'as_of': run.get('as_of')})) %}
  {% endfor %}

  {% do scd2._execute('create temporary table scd2_expected as table scd2_history with no data') %}
  {% set columns = scd2._insert_rows('scd2_expected', expect) or '*' %}
  {% set query %}
    with expected as (select to_jsonb(v.*) from (select {{ columns }} from scd2_expected) v),
         built as (select to_jsonb(v.*) from (select {{ columns }} from scd2_history) v)
    select jsonb_agg(jsonb_build_object('problem', problem, 'version', version::text)
                     order by problem, version::text)
    from (select 'missing', * from (table expected except all table built) missing
          union all
          select 'unexpected', * from (table built except all table expected) unexpected
         ) found (problem, version)
    having count(*) > 0
  {% endset %}
  {% set differences = scd2._query_json(query) or [] %}
  {% do scd2._execute(take_back) %}

  {% for difference in differences %}
    {% do log('scd2: ' ~ table.identifier ~ ': ' ~ difference.problem ~ ' version '
              ~ difference.version, info=true) %}
  {% endfor %}
  {{ return(differences) }}
{% endmacro %}


{# Inserts rows that were written in YAML, and returns the list of the columns that they name. #}
{% macro _insert_rows(table, rows) %}
  {% if rows is string or rows is mapping or rows is not iterable or rows | reject('mapping') | list %}
    {% do exceptions.raise_compiler_error('Expected a list of rows such as {id: 1}, not ' ~ rows) %}
  {% endif %}
  {% set records, names = [], [] %}
  {% for row in rows %}
    {% set record = {} %}
    {% for name, value in row.items() %}
      {% do names.append(scd2._quote(name)) %}
      {% do record.update({name: value.isoformat() if value.isoformat is defined else value}) %}
    {% endfor %}
    {% do records.append(record) %}
  {% endfor %}
  {% set columns = names | unique(case_sensitive=true) | join(', ') %}
  {% if records %}
    {% do scd2._execute('insert into ' ~ table ~ ' (' ~ columns ~ ') select ' ~ columns
                        ~ ' from jsonb_populate_recordset(null::' ~ table ~ ', '
                        ~ scd2._literal(tojson(records)) ~ ')') %}
  {% endif %}
  {{ return(columns) }}
{% endmacro %}


{# A target's row of scd2.definitions, as the options that make a new table behave alike. None if it has none. #}
{% macro _repeatable_definition(relation) %}
  {% set definition = scd2._definition(relation) %}
  {% if not definition %}
    {{ return(none) }}
  {% endif %}
  {% set tracked = [] %}
  {% for kind, name, value, reason in scd2._query('select * from ' ~ scd2._call('explain', relation)) %}
    {% if kind == 'column' and value == 'tracked' %}
      {% do tracked.append(name) %}
    {% elif kind == 'option' and name in ('lookback', 'grain', 'max_delete_fraction')
            and not reason.startswith('given') and definition[name] is not none %}
      {# Giving one of these says more than its value. #}
      {% do definition.pop(name) %}
    {% endif %}
  {% endfor %}

  {# A target of an earlier release may have no limit, and a "*" that a new one would be refused. #}
  {% if definition.strategy in ('timestamp', 'check') and definition.layout == 'plain'
        and definition.max_delete_fraction is none %}
    {% do definition.update(max_delete_fraction=1) %}
  {% endif %}
  {% if '*' in (definition.check_cols or '').split(',') | map('trim') %}
    {% set items = [] %}
    {% for name in (tracked + scd2._column_names(definition.check_cols)) | unique(case_sensitive=true) %}
      {% do items.append(scd2._quote(name)) %}
    {% endfor %}
    {% do definition.update(check_cols=scd2._list(items) or definition.key) %}
  {% endif %}
  {{ return(definition) }}
{% endmacro %}


{# Defines a table with the options in a row of scd2.definitions. #}
{% macro _define_like(relation, definition) %}
  {% set options = {'force': true} %}
  {% for name, value in definition.items() if name not in
       ('target', 'keep_undo', 'keep_past', 'search_path', 'date_order', 'interval_style', 'stored_form') %}
    {% do options.update({name: value}) %}
  {% endfor %}
  {% do scd2._execute('select ' ~ scd2._call('define', relation, options)) %}
{% endmacro %}

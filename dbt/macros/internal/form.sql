{#
  How a history stores its versions: the fields of scd2.stored_form, as SQL over a row that is
  called scd2_version. In ends_after, scd2_instant stands for the time.
#}

{% macro _form(relation) %}
  {% set sample = scd2._sample(relation) or {} %}
  {{ return(scd2._stored_form(relation) or sample.stored_form or scd2._plain_form(
       relation, scd2._definition(relation) or sample or scd2._configured_options(relation))) }}
{% endmacro %}


{# What the server says, or none if it cannot tell. #}
{% macro _stored_form(relation) %}
  {{ return(scd2._query_json(
       "select to_jsonb(f) || jsonb_build_object('ends_after', format(f.ends_after, 'scd2_instant'),"
       ~ " 'strategy', d.strategy)"
       ~ " from scd2.definitions d, scd2.stored_form(d.target, 'scd2_version') f"
       ~ ' where d.target = to_regclass(' ~ scd2._name(relation) ~ ')')) }}
{% endmacro %}


{#
  The form of what the server cannot describe: a snapshot that dbt keeps, or a table that is not
  built yet. It is dbt's own, and knows no further option.
#}
{% macro _plain_form(relation, options) %}
  {% set columns = {} %}
  {% for role, name in scd2._bookkeeping_columns(options).items() %}
    {% do columns.update({role: 'scd2_version.' ~ scd2._quote(name)}) %}
  {% endfor %}
  {% set form = {
       'key': scd2._column_names(options.key or ''),
       'strategy': options.strategy,
       'time_type': scd2._column_type(relation, scd2._bookkeeping_columns(options).valid_from),
       'time_zone': options.time_zone or scd2._session_zone(),
       'valid_from': columns.valid_from,
       'is_marker': columns.is_deleted ~ '::boolean is true' if columns.is_deleted else 'false'} %}
  {% set is_open = columns.valid_to ~ ' is null or ' ~ columns.valid_to ~ ' >= '
                   ~ scd2._on_clock(form, scd2._literal(options.valid_to_current or 'infinity')) %}
  {% do form.update(is_open=is_open, ends_after=is_open ~ ' or ' ~ columns.valid_to ~ ' > scd2_instant') %}
  {% if options.valid_to_offset or options.flag_values %}
    {% do form.update(is_marker=scd2._not_built()) %}
  {% endif %}
  {{ return(form) }}
{% endmacro %}


{# Stands for SQL that only a built history can supply. It lets dbt compile, and cannot run. #}
{% macro _not_built() %}
  {{ return('"build the scd2 history first, then compile again"') }}
{% endmacro %}


{# The options in the config of the relation's node. #}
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


{# An expression as a timestamptz, read as scd2 reads a bound. #}
{% macro _instant(form, expression) %}
  {# The first branch spares a join one conversion through text for each pair of rows. #}
  {{ return('case pg_typeof(' ~ expression ~ ") when 'timestamptz'::regtype then (" ~ expression
            ~ ')::timestamptz else ' ~ scd2._read(expression, form.time_zone) ~ ' end') }}
{% endmacro %}


{# An expression on the clock of valid_from. A local time stays as it is, also one that was skipped. #}
{% macro _on_clock(form, expression) %}
  {% if form.time_type not in ('date', 'timestamp without time zone') %}
    {{ return(scd2._instant(form, expression)) }}
  {% endif %}
  {% set zone = scd2._zone(form.time_zone) %}
  {% set text %}
    case when pg_typeof({{ expression }}) = 'timestamptz'::regtype
           then ({{ expression }})::timestamptz at time zone {{ zone }}
         when pg_typeof({{ expression }}) in ('timestamp'::regtype, 'date'::regtype)
              {#- A string has no zone if the zone that it is read in matters. #}
              or {{ scd2._read(expression, 'UTC') }} <> {{ scd2._read(expression, 'Etc/GMT+1') }}
           then ({{ expression }})::timestamp
         else {{ scd2._read(expression, 'UTC') }} at time zone {{ zone }} end
  {% endset %}
  {{ return(text | trim) }}
{% endmacro %}


{% macro _read(expression, time_zone) %}
  {{ return('scd2.to_timestamptz(' ~ expression ~ ', ' ~ scd2._literal(time_zone) ~ ')') }}
{% endmacro %}


{# The condition that a row is an open version, or a period in force now, and no marker. #}
{% macro _is_current(form, alias) %}
  {% if form.strategy == 'periods' %}
    {{ return(scd2._is_valid_at(form, alias, 'now()')) }}
  {% endif %}
  {{ return(('(' ~ form.is_open ~ ') and not (' ~ form.is_marker ~ ')')
            | replace('scd2_version.', alias ~ '.')) }}
{% endmacro %}


{# The condition that a row is the version in force at an instant, and no marker. #}
{% macro _is_valid_at(form, alias, expression) %}
  {{ return((form.valid_from ~ ' <= scd2_instant\n  and (' ~ form.ends_after ~ ')'
             ~ '\n  and not (' ~ form.is_marker ~ ')')
            | replace('scd2_version.', alias ~ '.')
            | replace('scd2_instant', '(' ~ scd2._on_clock(form, expression) ~ ')')) }}
{% endmacro %}

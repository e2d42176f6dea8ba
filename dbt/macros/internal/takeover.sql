{# Which snapshots scd2 can take over. #}

{#
  The columns that an expression only joins, with ||, concat or concat_ws. None for any other
  expression, which could give different values one key.
#}
{% macro _joined_columns(expression) %}
  {% set re = modules.re %}
  {% set text_type = '(?:text|varchar|character\\s+varying)\\b(?!\\s*[(\\[])' %}
  {% set glue = "'(?:[^']|'')*'|\\|\\||(?:concat|concat_ws|cast)\\s*\\(|[(),\\s]"
                ~ '|(?:::\\s*|as\\s+)' ~ text_type %}
  {# A name that is followed by another, a string or a parenthesis is no column. #}
  {% set column = '(' ~ scd2._identifier_pattern() ~ ')(\\s*[(\'"]|\\s+(?!as\\s)\\w)?' %}
  {% set columns = [] %}
  {% for name, applied, other in re.findall('(?is)' ~ glue ~ '|' ~ column ~ '|(.)', expression) %}
    {% if applied or other or re.fullmatch(
         '(?i)null|true|false|user|localtime(stamp)?|current_(date|time|timestamp|user)', name) %}
      {{ return(none) }}
    {% elif name %}
      {% do columns.append(name) %}
    {% endif %}
  {% endfor %}
  {{ return(columns or none) }}
{% endmacro %}


{# The options key and scd_id_key for a snapshot's unique_key, or none if it has no equivalent. #}
{% macro _snapshot_key(unique_key) %}
  {% set parts = ([unique_key] if unique_key is string else unique_key) | map('trim') | list %}
  {% set columns = [] %}
  {% set hashed = [] %}
  {% for part in parts %}
    {% set joined = scd2._joined_columns(part) %}
    {% if not joined %}
      {{ return(none) }}
    {% endif %}
    {% do columns.extend(joined) %}
    {% do hashed.append('coalesce(cast(' ~ part ~ " as varchar), '')") %}
  {% endfor %}
  {% set expression = parts[0] if parts | length == 1 else hashed | join(" || '|' || ") %}
  {{ return({'key': columns | unique(case_sensitive=true) | join(', '),
             'scd_id_key': none if columns == parts else expression}) }}
{% endmacro %}


{# The macros that decide the rows of dbt's own snapshot, as dbt would find them for this node. #}
{% macro _snapshot_macros(strategy) %}
  {% set macros = [] %}
  {# dbt's parser wants a constant wherever it sees adapter.dispatch called. #}
  {% set dispatch = adapter.dispatch %}
  {% for name in ('build_snapshot_table', 'snapshot_hash_arguments', 'snapshot_merge_sql',
                  'snapshot_staging_table') %}
    {% do macros.extend([context[name], dispatch(name, 'dbt')]) %}
  {% endfor %}
  {% do macros.append(context['snapshot_' ~ strategy ~ '_strategy']) %}
  {{ return(macros) }}
{% endmacro %}


{# Why the snapshot's config or project needs dbt's own SQL, or none. #}
{% macro _config_obstacle() %}
  {% set strategy = config.get('strategy') %}
  {% if strategy not in ('timestamp', 'check') %}
    {{ return('its strategy "' ~ strategy ~ '" is a custom one') }}
  {% elif not scd2._snapshot_key(config.get('unique_key')) %}
    {{ return('its unique_key does more than join columns: ' ~ config.get('unique_key')) }}
  {% endif %}

  {% if config.get('check_cols') is not string %}
    {% for name in config.get('check_cols') or []
         if name != '*' and not modules.re.fullmatch(scd2._identifier_pattern(), name | trim) %}
      {{ return('its check_cols has an expression: ' ~ name) }}
    {% endfor %}
  {% endif %}

  {% for macro in scd2._snapshot_macros(strategy) | map(attribute='macro')
       if macro.package_name not in ('dbt', 'dbt_postgres') %}
    {{ return('the project overrides the macro ' ~ macro.name ~ ', in ' ~ macro.package_name) }}
  {% endfor %}
  {% if snapshot_get_time() | trim != 'now()::timestamp without time zone' %}
    {{ return('the project overrides the clock, snapshot_get_time') }}
  {% endif %}
  {{ return(none) }}
{% endmacro %}


{# Why the rows that dbt has stored are no chains that scd2 could continue, or none. #}
{% macro _table_obstacle(relation, options) %}
  {% set names = scd2._bookkeeping_columns(options) %}
  {% set name = names.valid_from %}
  {% set type = scd2._column_type(relation, name) %}
  {% if type not in ('date', 'timestamp without time zone', 'timestamp with time zone') %}
    {{ return('its column ' ~ name ~ ' has type ' ~ type) }}
  {% elif scd2._column_type(relation, names.valid_to) != type %}
    {{ return('its column ' ~ names.valid_to ~ ' does not have the type of ' ~ name ~ ', ' ~ type) }}
  {% endif %}

  {% set valid_from = scd2._quote(name) %}
  {% set found = run_query(
       'select row(' ~ options.key ~ ')::text, ' ~ valid_from ~ '::text from ' ~ relation
       ~ ' group by ' ~ options.key ~ ', ' ~ valid_from
       ~ ' having count(*) > 1 or ' ~ valid_from ~ ' is null limit 1') %}
  {% for key, instant in found %}
    {{ return('key ' ~ key ~ (' has a row without ' ~ name if instant is none
                              else ' has several rows with ' ~ name ~ ' ' ~ instant)) }}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}


{# The configs of the snapshot without which dbt's own materialization could write other rows. #}
{% macro _ignored_by_dbt() %}
  {% set special = scd2._special_options() %}
  {% set configs = scd2._options(model.config, without=special.models_only + special.may_be_left_to_dbt) %}
  {% do configs.update(audit=scd2._boolean('audit', config.get('audit')) or none) %}
  {# These two are often set for a whole project, and matter only to some of its snapshots. #}
  {% if configs.time_zone and configs.time_zone | lower == scd2._session_zone() | lower %}
    {% do configs.pop('time_zone') %}
  {% endif %}
  {% if adapter.get_hard_deletes_behavior(model.config) == 'ignore' %}
    {% do configs.pop('max_delete_fraction') %}
  {% endif %}
  {{ return(configs.items() | rejectattr(1, 'none') | map('first') | list) }}
{% endmacro %}


{% macro _leave_to_dbt(relation, definition, is_sample, obstacle) %}
  {% set ignored = scd2._ignored_by_dbt() %}
  {% if ignored %}
    {% do exceptions.raise_compiler_error(
         'scd2 cannot take this snapshot, because ' ~ obstacle ~ ", and dbt's own materialization "
         ~ 'would ignore ' ~ ignored | join(', ') ~ '. Remove the cause, or that config.') %}
  {% endif %}
  {% do scd2._log("left to dbt's own snapshot materialization, because " ~ obstacle) %}
  {% if is_sample %}
    {% do adapter.drop_relation(relation) %}
  {% endif %}
  {% do scd2._start_afresh() %}
  {% set result = dbt.materialization_snapshot_default() %}
  {# It no longer says how the table is kept. #}
  {% if definition and not scd2._is_partial() %}
    {% do scd2._begin() %}
    {% do scd2._execute('select ' ~ scd2._call('forget', relation)) %}
    {% do scd2._commit() %}
  {% endif %}
  {{ return(result) }}
{% endmacro %}

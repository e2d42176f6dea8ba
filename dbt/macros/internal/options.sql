{# From a node's config to the arguments of scd2.define. #}

{# A config that may be a list, as the comma-separated text that scd2 takes. #}
{% macro _list(value) %}
  {{ return(value if value is none or value is string else value | join(', ')) }}
{% endmacro %}


{# PostgreSQL would read a bare number as seconds, and dbt's lookback is a number of days. #}
{% macro _interval(value) %}
  {% set text = value | string | trim | lower %}
  {% if value is none %}
    {{ return(none) }}
  {% elif modules.re.fullmatch('[0-9.]+', text) %}
    {{ return(text ~ ' days') }}
  {% elif text == 'quarter' %}
    {{ return('3 months') }}
  {% endif %}
  {{ return('1 ' ~ text if text.isalpha() else text) }}
{% endmacro %}


{# Text is accepted because env_var() returns nothing else. #}
{% macro _boolean(name, value) %}
  {% set text = value | string | lower %}
  {% if text not in ('true', 'false', 'none') %}
    {% do exceptions.raise_compiler_error(name ~ ' must be true or false, not "' ~ value ~ '".') %}
  {% endif %}
  {{ return(text == 'true') }}
{% endmacro %}


{# YAML reads yes, no, true and false as booleans, whose spelling is then lost. #}
{% macro _flag_values(value) %}
  {% if value is none or value is string %}
    {{ return(value) }}
  {% elif value is not iterable or value | select('boolean') | list %}
    {% do exceptions.raise_compiler_error(
         "flag_values must be two strings, such as 'Y,N' or ['yes', 'no'], not " ~ value ~ '.') %}
  {% endif %}
  {{ return(value | join(',')) }}
{% endmacro %}


{#
  The options that the package must know by name. Any other in the server's table is a config of
  models and snapshots alike, and needs nothing here.
#}
{% macro _special_options() %}
  {{ return({
       'not_configs': ['source', 'source_query', 'key'],
       'models_only': ['grain', 'hard_deletes', 'begin_at', 'lookback', 'loaded_at', 'valid_to_current',
                       'layout', 'scd_id_key', 'on_schema_change', 'valid_until'],
       'may_be_left_to_dbt': ['strategy', 'updated_at', 'check_cols', 'keep_undo', 'force'],
       'take_all': ['check_cols', 'partial_cols']}) }}
{% endmacro %}


{# A config as scd2.define takes it. "option" is its row in the server's table. #}
{% macro _option_value(option, value) %}
  {% if value == 'all' and option['name'] in scd2._special_options().take_all %}
    {{ return('*') }}
  {% elif option['name'] == 'flag_values' %}
    {{ return(scd2._flag_values(value)) }}
  {% elif option['name'] == 'check_cols' %}
    {# An empty list must not become the default, which may be to track every column. #}
    {{ return(scd2._list(value)) }}
  {% elif option['syntax'] == 'list' %}
    {{ return(scd2._list(value) or none) }}
  {% elif option['type'] == 'interval' or option['name'] == 'keep_past' and value | lower != 'forever' %}
    {{ return(scd2._interval(value)) }}
  {% endif %}
  {{ return(value) }}
{% endmacro %}


{#
  Each option of the server, but for those in "without", with its value in a node's config. One that
  is none is not passed, so the default is the server's. This cannot run while dbt parses.
#}
{% macro _options(node_config, without=[]) %}
  {% set options = {} %}
  {% for option in scd2._query("select name, type, syntax from scd2_engine.options() where kind <> 'setting'")
       if option['name'] not in scd2._special_options().not_configs + without %}
    {% do options.update({option['name']: scd2._option_value(option, node_config.get(option['name']))}) %}
  {% endfor %}
  {{ return(options) }}
{% endmacro %}


{% macro _model_options(node_config) %}
  {% if not node_config.get('unique_key') %}
    {% do exceptions.raise_compiler_error(
         "materialized='scd2' needs a unique_key: the column, or the list of columns, "
         ~ 'that names an entity.') %}
  {% endif %}
  {% set options = dict(scd2._options(node_config), key=scd2._list(node_config.get('unique_key'))) %}
  {# Dropping a column would drop its history. #}
  {% if options.on_schema_change == 'sync_all_columns' %}
    {% do options.update(on_schema_change='append_new_columns') %}
  {% endif %}
  {{ return(options) }}
{% endmacro %}


{# A run's SQL is read in the definition's zone, where any other model's is read in the session's. #}
{% macro _mention_time_zone(zone) %}
  {% set session_zone = scd2._session_zone() %}
  {% set utc = modules.re.compile('(?i)(etc/)?(utc|uct|gmt|greenwich|universal|zulu)([+-]?0)?') %}
  {% if utc.sub('UTC', zone) | lower != utc.sub('UTC', session_zone) | lower %}
    {% do scd2._log('the SELECT runs in time zone ' ~ zone ~ ", not the session's " ~ session_zone
                    ~ '. Set time_zone in the config to choose.') %}
  {% endif %}
{% endmacro %}


{% macro _session_zone() %}
  {{ return(scd2._query("select current_setting('TimeZone')")[0][0]) }}
{% endmacro %}


{% macro _snapshot_options(node_config) %}
  {% set options = scd2._options(node_config, without=scd2._special_options().models_only) %}
  {% do options.update(scd2._snapshot_key(node_config.get('unique_key')) or {}) %}
  {% do options.update(layout='dbt') %}
  {% if node_config.get('hard_deletes') is not none or node_config.get('invalidate_hard_deletes') is not none %}
    {% do options.update(hard_deletes=adapter.get_hard_deletes_behavior(node_config)) %}
  {% endif %}

  {% set names = scd2._renamed_roles(options) %}
  {% for role, name in (node_config.get('snapshot_meta_column_names') or {}).items()
       if name and (role != 'dbt_is_deleted' or options.hard_deletes == 'new_record') %}
    {% do names.update({role[4:]: scd2._unquote(name)}) %}
  {% endfor %}
  {% do options.update(column_names=names or none) %}

  {# dbt takes an expression here, and scd2 a value. #}
  {% if node_config.get('dbt_valid_to_current') %}
    {% do options.update(valid_to_current=run_query(
         'select (' ~ node_config.get('dbt_valid_to_current') ~ ')::text')[0][0]) %}
  {% endif %}
  {{ return(options) }}
{% endmacro %}


{# Adds what a pre-hook can still change: the session's time zone and the source's columns. #}
{% macro _complete_snapshot_options(options, definition) %}
  {% if not options.time_zone %}
    {# dbt's clock is local time. The first zone stays, so that one table never mixes two. #}
    {% set session_zone = scd2._session_zone() %}
    {% do options.update(time_zone=definition.time_zone if definition else session_zone) %}
    {% if options.time_zone | lower != session_zone | lower %}
      {% do scd2._log('keeping time zone ' ~ options.time_zone ~ ", not the session's " ~ session_zone) %}
    {% endif %}
  {% endif %}

  {# dbt's "all" includes the updated_at column, which "*" leaves out. #}
  {% if options.check_cols == '*' and options.updated_at
        and not (options.ignore_cols or options.overwrite_cols or options.update_cols) %}
    {% do options.update(check_cols=scd2._all_columns(options, definition)) %}
  {% endif %}
{% endmacro %}


{#
  The SELECT's columns, as check_cols. A leading "*" lets scd2 see that a tracked column has been
  renamed. A list that was stored without one stays as it is while it holds.
#}
{% macro _all_columns(options, definition) %}
  {% set names = get_columns_in_query(sql) | reject('in', scd2._column_names(options.key)) | list %}
  {% set stored = (definition or {}).get('check_cols') or '*' %}
  {% set still_holds = not stored.startswith('*') and scd2._column_names(stored) == names %}
  {% set items = [] if still_holds else ['*'] %}
  {% for name in names %}
    {% do items.append(scd2._quote(name)) %}
  {% endfor %}
  {{ return(scd2._list(items) or '*') }}
{% endmacro %}


{# The names in a list of columns. #}
{% macro _column_names(text) %}
  {% set names = [] %}
  {% for identifier in modules.re.findall(scd2._identifier_pattern(), text) %}
    {% do names.append(scd2._unquote(identifier)) %}
  {% endfor %}
  {{ return(names) }}
{% endmacro %}


{# The names of the bookkeeping columns, by role. #}
{% macro _bookkeeping_columns(options) %}
  {% set is_dbt = options.layout == 'dbt' %}
  {% set names = {} %}
  {% for role in ['valid_from', 'valid_to'] + (['scd_id', 'updated_at'] if is_dbt else [])
                 + (['is_deleted'] if options.hard_deletes == 'new_record' else []) %}
    {% do names.update({role: ('dbt_' if is_dbt else '') ~ role}) %}
  {% endfor %}
  {{ return(dict(names, **scd2._renamed_roles(options))) }}
{% endmacro %}


{% macro _renamed_roles(options) %}
  {% set names = options.column_names or {} %}
  {{ return(fromjson(names) if names is string else dict(names)) }}
{% endmacro %}

{# What the user wrote in a node's config. #}

{# A model's config, less the defaults of dbt that are named like options and that nobody wrote. #}
{% macro _written_config(node) %}
  {% set written = dict(node.get('unrendered_config') or {}, **(node.get('config_call_dict') or {})) %}
  {% set node_config = dict(node.config) %}
  {% for name, default in {'lookback': 1, 'on_schema_change': 'ignore'}.items()
       if node_config.get(name) == default and name not in written %}
    {% do node_config.pop(name) %}
  {% endfor %}
  {{ return(node_config) }}
{% endmacro %}


{# Whether two names are at most one edit apart: a character more, less or other, or two swapped. #}
{% macro _is_near(a, b) %}
  {% for i in range(a | length + 1) if a[:i] == b[:i] and a[i:i + 1] != b[i:i + 1] %}
    {{ return(a[i + 1:] in (b[i:], b[i + 1:]) or a[i:] == b[i + 1:]
              or a[i:i + 2][::-1] ~ a[i + 2:] == b[i:]) }}
  {% endfor %}
  {{ return(a == b) }}
{% endmacro %}


{# For each of the keys that is nearly a config which the package reads, the name of that config. #}
{% macro _misspellings(keys) %}
  {% set names = scd2._options({}) | list + ['unique_key', 'audit', 'audit_checks', 'invalidate_hard_deletes',
                                             'dbt_valid_to_current', 'snapshot_meta_column_names'] %}
  {% set found = {} %}
  {% for key in keys if key not in names %}
    {% for name in names if (key | length - name | length) | abs < 2 and scd2._is_near(key | lower, name) %}
      {% do found.update({key: name}) %}
    {% endfor %}
  {% endfor %}
  {{ return(found) }}
{% endmacro %}


{# dbt accepts any key, so the history would be built without the option that was meant. #}
{% macro _refuse_misspellings(node_config) %}
  {% for key, name in scd2._misspellings(node_config | list).items() if node_config[key] is not none %}
    {% do exceptions.raise_compiler_error(
         'The config ' ~ key ~ ' is not known. Did you mean ' ~ name ~ '? If it is your own, move it under meta.') %}
  {% endfor %}
{% endmacro %}

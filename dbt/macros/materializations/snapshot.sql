{# Takes a snapshot with scd2. A project opts in with a snapshot materialization that calls this. #}
{% materialization snapshot, adapter='postgres' %}
  {% do scd2._require_scd2() %}
  {# A custom strategy has configs of its own. #}
  {% if config.get('strategy') in ('timestamp', 'check') %}
    {% do scd2._refuse_misspellings(model.config) %}
  {% endif %}
  {% set exists, target_relation = get_or_create_relation(
       database=model.database, schema=model.schema, identifier=model.alias, type='table') %}
  {% if not target_relation.is_table %}
    {% do exceptions.relation_wrong_type(target_relation, 'table') %}
  {% endif %}
  {% set is_sample = exists and scd2._is_sample(target_relation) %}
  {% set existing = target_relation if exists and not is_sample else none %}
  {% set definition = scd2._definition(target_relation) %}

  {# Decided before any hook has run, since dbt's materialization runs them too. #}
  {% set obstacle = scd2._config_obstacle() %}
  {% if not obstacle %}
    {% set options = scd2._snapshot_options(model.config) %}
    {% if existing is not none %}
      {% do adapter.assert_valid_snapshot_target_given_strategy(
           target_relation, config.get('snapshot_table_column_names'), options) %}
      {% set obstacle = none if definition else scd2._table_obstacle(target_relation, options) %}
    {% endif %}
  {% endif %}
  {% if obstacle %}
    {{ return(scd2._leave_to_dbt(target_relation, definition, is_sample, obstacle)) }}
  {% endif %}

  {% do scd2._run_pre_hooks() %}
  {% if is_sample %}
    {% do adapter.drop_relation(target_relation) %}
  {% endif %}
  {% do scd2._complete_snapshot_options(options, definition) %}
  {% do scd2._build(target_relation, existing, options, scd2._request(options)) %}
  {% do scd2._finish(target_relation, existing) %}
  {{ return({'relations': [target_relation]}) }}
{% endmaterialization %}

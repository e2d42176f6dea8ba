{# Keeps the model's table as the history of its SELECT. #}
{% materialization scd2, adapter='postgres' %}
  {% do scd2._require_scd2() %}
  {% set target_relation = this.incorporate(type='table') %}
  {% do scd2._refuse_misspellings(model.config) %}
  {% set options = scd2._model_options(scd2._written_config(model)) %}

  {% do scd2._run_pre_hooks() %}

  {# A view, such as the one that dbt clone leaves, is replaced and never written through. #}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and (not existing.is_table or scd2._is_sample(existing)) %}
    {% do adapter.drop_relation(existing) %}
    {% set existing = none %}
  {% endif %}

  {% set completed = scd2._completed_options(target_relation, options) %}
  {% set request = scd2._request(completed) %}
  {% if not options.time_zone %}
    {% do scd2._mention_time_zone(completed.time_zone) %}
  {% endif %}

  {% if config.get('contract').enforced %}
    {% do scd2._enforce_contract(target_relation, dict(options, strategy=completed.strategy),
                                 create=existing is none) %}
  {% endif %}

  {% do scd2._build(target_relation, existing, options, request, completed.on_schema_change) %}
  {% do scd2._finish(target_relation, existing) %}
  {{ return({'relations': [target_relation]}) }}
{% endmaterialization %}

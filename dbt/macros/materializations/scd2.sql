{# Keeps the model's table as the history of its SELECT. #}
{% materialization scd2, adapter='postgres' %}
  {% do scd2._require_scd2() %}
  {% set target_relation = this.incorporate(type='table') %}
  {% set options = scd2._model_options(model.config) %}
  {% set request = scd2._request(options) %}

  {% do scd2._run_pre_hooks() %}
  {% do scd2._mention_time_zone(options) %}

  {# A view, such as the one that dbt clone leaves, is replaced and never written through. #}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and (not existing.is_table or scd2._is_sample(existing)) %}
    {% do adapter.drop_relation(existing) %}
    {% set existing = none %}
  {% endif %}

  {% if config.get('contract').enforced %}
    {% do scd2._enforce_contract(target_relation, options, create=existing is none) %}
  {% endif %}

  {% do scd2._build(target_relation, existing, options, request) %}
  {% do scd2._finish(target_relation, existing) %}
  {{ return({'relations': [target_relation]}) }}
{% endmaterialization %}

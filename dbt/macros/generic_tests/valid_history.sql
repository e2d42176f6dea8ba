{# Fails with a row for each problem that scd2.verify finds. #}
{% test valid_history(model, against_source=false) %}
  {% if scd2._is_testable(model) %}
    select * from {{ scd2._call('verify', model, {'against_source': against_source}) }}
  {% else %}
    select 1 as problem where false
  {% endif %}
{% endtest %}

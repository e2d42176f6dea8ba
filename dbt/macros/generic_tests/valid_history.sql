{# Fails with a row for each problem that scd2.verify finds. #}
{% test valid_history(model, against_source=false) %}
  {% set table = scd2._tested_table(model) %}
  {% if table is none %}
    select 1 as problem where false
  {% else %}
    select * from {{ scd2._call('verify', table, {'against_source': against_source}) }}
  {% endif %}
{% endtest %}

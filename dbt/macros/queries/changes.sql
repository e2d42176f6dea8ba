{# A subquery with the rows of scd2.changes. The bounds are SQL, and may be left out. #}
{% macro changes(relation, range_start=none, range_end=none, key_filter=none, net=false) -%}
  {%- if execute -%}
    {{ scd2._reading_call(
         'changes', relation, [range_start, range_end], {'key_filter': key_filter, 'net': net},
         'null::text as action, null::timestamptz as changed_at, null::text[] as changed, '
         ~ 'null::{0} as old_version, null::{0} as new_version') }}
  {%- endif -%}
{%- endmacro %}

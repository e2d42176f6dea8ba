{#
  Fails with a row for each stretch of time that no run has merged. A bound that is left out is
  that of the covered time.
#}
{% test no_missing_ranges(model, range_start=none, range_end=none) %}
  {% set table = scd2._tested_table(model) %}
  {% if table is none %}
    select 1 as range_start where false
  {% else %}
    with bounds as (
      select coalesce(s.covered, '{}') as covered,
             scd2.to_timestamptz({{ scd2._literal(range_start) }}, d.time_zone) as given_start,
             scd2.to_timestamptz({{ scd2._literal(range_end) }}, d.time_zone) as given_end
      from scd2.status s join scd2.definitions d using (target)
      where target = {{ scd2._name(table) }}::regclass
    )
    select lower(hole) as range_start, upper(hole) as range_end
    from bounds,
         unnest(tstzmultirange(tstzrange(given_start, given_end)) - covered) hole
    where (given_start is not null or given_end is not null or not isempty(covered))
      and (isempty(covered) or not (lower_inf(hole) or upper_inf(hole)))
    {#- verify raises the error for a table without a definition, when the test runs and not before. #}
    union all
    select null, null from {{ scd2._call('verify', table) }} where not exists (select from bounds)
  {% endif %}
{% endtest %}

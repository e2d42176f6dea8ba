{#
  Fails with a row for each stretch of time that no run has merged. A bound that is left out is
  that of the covered time.
#}
{% test no_missing_ranges(model, range_start=none, range_end=none) %}
  {% if not scd2._is_testable(model) %}
    select 1 as range_start where false
  {% elif not scd2._definition(model) %}
    {% do exceptions.raise_compiler_error(model.render() ~ ' has no scd2 definition.') %}
  {% else %}
    with bounds as (
      select coalesce(s.covered, '{}') as covered,
             scd2.to_timestamptz({{ scd2._literal(range_start) }}, d.time_zone) as given_start,
             scd2.to_timestamptz({{ scd2._literal(range_end) }}, d.time_zone) as given_end
      from scd2.status s join scd2.definitions d using (target)
      where target = {{ scd2._name(model) }}::regclass
    )
    select lower(hole) as range_start, upper(hole) as range_end
    from bounds,
         unnest(tstzmultirange(tstzrange(given_start, given_end)) - covered) hole
    where (given_start is not null or given_end is not null or not isempty(covered))
      and (isempty(covered) or not (lower_inf(hole) or upper_inf(hole)))
  {% endif %}
{% endtest %}

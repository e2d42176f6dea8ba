{#
  Builds a scratch history with the model's definition from the given rows, and fails with each
  version that is missing or unexpected. "runs" is a list of {given, as_of}, in place of "given".
#}
{% test expect_versions(model, expect=none, given=none, runs=none) %}
  {% if expect is none or (given is none) == (runs is none) %}
    {% do exceptions.raise_compiler_error('scd2.expect_versions takes expect, and either given or runs.') %}
  {% endif %}
  {% if execute and flags.WHICH in ('build', 'test') %}
    {% set differences = scd2._replay(model, runs or [{'given': given}], expect) %}
    select problem, version
    from jsonb_to_recordset({{ scd2._literal(tojson(differences)) }}) found (problem text, version text)
  {% else %}
    select 'only dbt test and dbt build can run this' as problem, null as version
  {% endif %}
{% endtest %}

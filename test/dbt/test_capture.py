"""The macro scd2.capture."""

import pytest

pytestmark = pytest.mark.both_editions


def test_capture_as_an_operation_and_as_a_hook(project, psql):
    psql.execute("CREATE TABLE live (id int PRIMARY KEY, v text, note text)")
    psql.execute("INSERT INTO live VALUES (1, 'a')")
    project.operation("capture", target="h", source="public.live", ignore_cols=["note"], context="")
    for change in ["v = 'b'", "note = 'x'", "v = 'c'"]:
        psql.execute(f"UPDATE live SET {change}")

    hook = "{{ scd2.capture('h', 'public.live', ignore_cols='note', context='') }}"
    with (project.path / "dbt_project.yml").open("a") as config:
        config.write(f'\non-run-start: "{hook}"\n')
    project.history("other")
    project.run("run")
    query = "SELECT string_agg(v, '' ORDER BY valid_from) FROM mart.h"
    assert psql.execute(query).fetchone() == ("abc",)

"""What times and orders a model's rows, and a snapshot's."""

import pytest

from dbt_project import add_events, chains, column

pytestmark = pytest.mark.both_editions

LOG = "{{ source('raw', 'log') }}"


def test_a_sequence_a_time_named_valid_from_and_a_constant(project, psql):
    project.history("ordered", sequence_by=["id", "v"])
    project.history("truncated", truncated_when="v = 'a'")
    project.history(
        "named",
        f"select id, v, at as valid_from from {LOG}",
        updated_at="valid_from",
        contract={"enforced": True},
    )
    types = {"id": "int", "v": "text", "valid_from": "timestamptz", "valid_to": "timestamptz"}
    columns = [{"name": name, "data_type": type_name} for name, type_name in types.items()]
    project.write_yaml("models/named.yml", {"models": [{"name": "named", "columns": columns}]})
    project.override_snapshots()

    for v, day, snapshot_day in (("a", 3, 1), ("b", 2, 2)):
        add_events(psql, (1, v, day))
        psql.execute("DELETE FROM state")
        psql.execute("INSERT INTO state VALUES (1, %s)", [v])
        updated_at = f"'2025-01-0{snapshot_day}'"
        project.snapshot("s", strategy="check", check_cols="all", updated_at=updated_at)
        project.run("build")

    assert chains(psql, "ordered") == "1b[2,)"
    assert chains(psql, "truncated") == "1b[2,3)"
    assert chains(psql, "named") == "1b[2,3) 1a[3,)"
    starts = "SELECT v || ' ' || dbt_valid_from FROM mart.s ORDER BY 1"
    assert column(psql, starts) == ["a 2025-01-01 00:00:00", "b 2025-01-02 00:00:00"]

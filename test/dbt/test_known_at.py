"""keep_past as a config, the macro known_at, and the note by which a run names its invocation."""

import json

import pytest

from dbt_project import add_events, chains, column, value

pytestmark = pytest.mark.both_editions


def invocation(project):
    results = json.loads((project.path / "target/run_results.json").read_text())
    return results["metadata"]["invocation_id"]


def test_a_report_comes_out_the_same_after_a_late_row(project, psql):
    project.history("h", keep_past=90)
    project.snapshot("snap", strategy="check", check_cols="all", keep_past="forever")
    project.override_snapshots()
    add_events(psql, (1, "a", 1), (1, "c", 9), (2, "z", 1))
    project.run("build")
    first = invocation(project)
    reported = value(psql, "SELECT clock_timestamp()::text")

    add_events(psql, (1, "b", 5))
    known = f"scd2.known_at(ref('h'), \"'{reported}'\", key_filter='id = 1')"
    project.model("report", f"select * from {{{{ {known} }}}} h", materialized="table")
    project.run("run")
    assert chains(psql, "h") == "1a[1,5) 1b[5,9) 1c[9,) 2z[1,)"
    assert chains(psql, "report") == "1a[1,9) 1c[9,)"

    kept = column(psql, "SELECT keep_past FROM scd2.definitions ORDER BY 1")
    assert kept == ["90 days", "forever"]
    notes = column(psql, "SELECT note FROM scd2.runs ORDER BY run_id")
    assert notes == [first, first, invocation(project)]


def test_an_operation_has_a_note_and_yours_stays(project, psql):
    project.history("h", pre_hook="set scd2.note = 'ticket 12'")
    add_events(psql, (1, "a", 1), (1, "b", 5), (1, "c", 9))
    project.run("run")
    project.operation("expire", target="h", older_than="2025-01-07")
    notes = column(psql, "SELECT note FROM scd2.runs ORDER BY run_id")
    assert notes == ["ticket 12", invocation(project)]

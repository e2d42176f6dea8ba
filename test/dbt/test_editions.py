"""A database with neither edition, and one that moves from one to the other."""

import pytest

from dbt_project import Project, add_events, chains, column, value
from support import ROOT, fresh_database, install


def test_without_either_edition(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with fresh_database(None) as dsn:
        project = Project(tmp_path / "project", dsn)
        project.history("h")
        project.snapshot("s", strategy="check", check_cols="all")
        project.override_snapshots()
        errors = project.run("build", ok=False).errors()
    for name in ("h", "s"):
        assert "CREATE EXTENSION scd2;" in errors[name]
        assert "make portable" in errors[name] and "scd2-portable.sql" in errors[name]


@pytest.mark.long
@pytest.mark.parametrize("edition", [None], indirect=True)
def test_a_project_before_and_after_the_move_to_the_extension(project, psql, db):
    install(psql, "portable")
    project.history("h", lookback=0)
    project.snapshot("s", strategy="timestamp", updated_at="at")
    project.override_snapshots()
    periods = {"strategy": "periods", "updated_at": "valid_from", "valid_until": "valid_to"}
    timeline = "{{ scd2.timeline([ref('h'), ref('s')], 'h.v || s.v as v', {'s': 'h.id'}) }}"
    project.history("line", timeline, **periods)
    project.model(
        "earlier", """select v from {{ scd2.rows_as_of(ref('h'), "date '2025-01-03'") }} h"""
    )
    project.model("steps", "select action from {{ scd2.changes(ref('h'), '2025-01-02') }} c")
    tests = ["scd2.valid_history", "scd2.no_missing_ranges"]
    project.write_yaml("models/h.yml", {"models": [{"name": "h", "data_tests": tests}]})
    add_events(psql, (1, "a", 1), (1, "b", 3))
    psql.execute("INSERT INTO state VALUES (1, 'X', '2025-01-01')")
    project.run("build", "--warn-error")
    # The editions word the stored form differently, and so the SELECT of a timeline.
    definitions = "SELECT to_jsonb(d) - 'source_query' FROM scd2.definitions d ORDER BY target"
    before = column(psql, definitions)

    db.execute((ROOT / "src/portable/move-to-extension.sql").read_text())
    assert "extension" in value(psql, "SELECT scd2.version()")
    assert column(psql, "TABLE mart.earlier UNION ALL TABLE mart.steps") == ["a", "update"]

    add_events(psql, (1, "c", 7))
    psql.execute("UPDATE state SET v = 'Y', at = '2025-01-05'")
    assert project.run("build", "--warn-error").run_by_scd2() == {"h", "s", "line"}
    assert chains(psql, "line") == "1aX[1,3) 1bX[3,5) 1bY[5,7) 1cY[7,)"
    assert column(psql, definitions) == before
    # The catch-up went on from where the portable edition had stopped.
    start = "SELECT lower(range)::date::text FROM scd2.runs WHERE target = 'mart.h'::regclass"
    assert value(psql, start + " ORDER BY run_id DESC LIMIT 1") == "2025-01-03"

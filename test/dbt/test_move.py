"""A project runs on the portable edition, and goes on after the move to the extension."""

import pytest

from dbt_project import add_events, chains
from support.process import ROOT


@pytest.mark.portable
def test_move_to_the_extension(project, psql, db):
    project.history("h")
    project.snapshot("s", strategy="check", check_cols="all")
    project.override_snapshots()
    project.model(
        "lately", "select action from {{ scd2.changes(ref('h'), \"date '2025-01-02'\") }} c"
    )
    add_events(psql, (1, "a", 1), (1, "b", 2))
    psql.execute("INSERT INTO state VALUES (1, 'a')")
    project.run("build")

    db.execute((ROOT / "src/portable/move-to-extension.sql").read_text())
    assert psql.execute("SELECT scd2.version()").fetchone()[0].endswith("(extension)")
    assert psql.execute("SELECT count(*) FROM mart.lately").fetchone() == (1,)

    add_events(psql, (1, "c", 5))
    psql.execute("UPDATE state SET v = 'b'")
    assert project.run("build").run_by_scd2() == {"h", "s"}
    assert chains(psql, "h") == "1a[1,2) 1b[2,5) 1c[5,)"
    versions = "SELECT string_agg(v, '' ORDER BY dbt_valid_from) FROM mart.s"
    assert psql.execute(versions).fetchone() == ("ab",)
    # The catch-up went on from the mark, and did not start anew.
    latest = (
        "SELECT lower_inf(range) FROM scd2.runs WHERE target = 'mart.h'::regclass ORDER BY run_id"
    )
    assert psql.execute(latest).fetchall() == [(True,), (False,)]

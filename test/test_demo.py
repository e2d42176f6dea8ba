"""The tour of "make demo" shows what it says."""

from support import ROOT, run


def test_demo_corrects_a_past_day_and_then_writes_nothing(dsn, db):
    run("psql", "-X", dsn, "-f", ROOT / "tools/demo.sql")

    runs = db.execute("SELECT inserted, updated, deleted FROM scd2.runs ORDER BY run_id")
    assert runs.fetchall() == [(5, 0, 0), (1, 2, 0), (0, 0, 0)]

"""Another connection can see how far a run is."""

import pytest

from gated import Trial, install
from support.ledger import WRITE_PATHS, value

PROGRESS = "SELECT pid, target::text, phase, rows FROM scd2.progress"


@pytest.mark.parametrize("path", WRITE_PATHS)
def test_phase_and_rows(db, dsn, path):
    install(db)
    for call, point, phase, rows in [
        ("catch-up", ("read", 5000), "finding changes", range(1)),
        ("first", ("read", 9000), "reading source", range(4000, 9000)),
        ("first", ("index", 1), "building index", range(10000)),
        ("prune", ("write", 1800), "writing", range(1, 10000)),
    ]:
        with Trial(db, call, path).stopped_at(dsn, *point) as (pid, outcome):
            (shown,) = db.execute(PROGRESS).fetchall()
            assert shown[:3] == (pid, "history", phase)
            assert shown[3] in rows

            db.execute(f"SELECT pg_cancel_backend({pid})")
            assert outcome.exception() is not None
            assert db.execute(PROGRESS).fetchall() == []


def test_application_name_returns(db):
    install(db)
    db.execute("SET application_name = nightly")
    Trial(db, "first", "bulk").run(db)
    shown = "SELECT application_name FROM pg_stat_activity WHERE pid = pg_backend_pid()"
    assert value(db, shown) == "nightly"

"""A connection that makes run after run does not grow."""

from itertools import pairwise
from statistics import median

import pytest

from support.ledger import WRITE_PATHS, define, rebuilt, stored, value

# The statements of a scheduler, a dashboard and a failed run, as separate transactions.
ROUND = [
    "INSERT INTO log SELECT n % 50, timestamptz '2020-01-01' + n * interval '1h', n"
    " FROM nextval('numbers') n",
    "SELECT count(*) FROM scd2.diff(NULL::history)",
    "CALL scd2.merge('history')",
    "DO 'BEGIN CALL scd2.merge(''history'', key_filter => ''1 / (id - id) = 0'');"
    " EXCEPTION WHEN division_by_zero THEN NULL; END'",
]

# The same in one statement. The server keeps a combo CID for each row that it changes twice.
LOOP = """
CREATE VIEW used AS
SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name <> 'Combo CIDs';
CREATE FUNCTION run_and_measure(i int) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log VALUES (i % 50, timestamptz '2020-01-01' + i * interval '1h', i);
    PERFORM scd2.apply('history');
    RETURN (TABLE used);
END $$
"""

USED = "SELECT sum(used_bytes) FROM pg_backend_memory_contexts"


@pytest.fixture(params=WRITE_PATHS)
def session(db, request):
    db.execute("CREATE SEQUENCE numbers; CREATE TABLE log (id int, at timestamptz, v text)")
    db.execute("CREATE INDEX ON log (at); SET client_min_messages = warning")
    define(db, request.param)
    return db


@pytest.mark.parametrize("runs", [200, pytest.param(10_000, marks=pytest.mark.long)])
def test_many_transactions(session, runs):
    def used_after(rounds):
        for statement in ROUND * rounds:
            session.execute(statement, prepare=False)
        return value(session, USED)

    warm = used_after(110)
    assert used_after(runs) - warm < 32 * 1024
    assert stored(session) == rebuilt(session)
    assert value(session, "SELECT count(*) FROM scd2.runs") <= 1100


def test_one_transaction(session):
    session.execute(LOOP)
    used = session.execute("SELECT run_and_measure(i) FROM generate_series(1, 400) i").fetchall()
    # A leak shows in every stretch of runs. The server's caches jump in only a few, as when
    # another test's DDL makes it rebuild them.
    growth = [after - before for (before,), (after,) in pairwise(used[::20])]
    assert median(growth) < 512, growth
    assert stored(session) == rebuilt(session)

"""Shards that fail, wait or move."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from citus.calls import define, refused, value

MERGE = "CALL scd2.merge('shop.history')"
PROGRESS = "SELECT (covered, high_water)::text FROM scd2.status WHERE target = 'history'::regclass"
AT_WORK = (
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE query LIKE 'SELECT scd2_engine.run_on_shard%' AND wait_event_type = 'Lock'"
)


def wait_for(server, query, wanted):
    with server.connect() as connection:
        deadline = time.monotonic() + 60
        while value(connection, query) != wanted:
            assert time.monotonic() < deadline, f"{query} did not return {wanted}"
            time.sleep(0.05)


def shards_on(db, worker):
    return [
        name
        for (name,) in db.execute(
            "SELECT shard_name FROM citus_shards"
            " WHERE table_name = 'shop.history'::regclass AND nodename = %s ORDER BY shardid",
            [str(worker.directory)],
        )
    ]


@contextmanager
def held_up(db, worker):
    """Start a merge, and yield its future while it waits for a lock on a shard of the worker."""
    shard = shards_on(db, worker)[0]
    with ThreadPoolExecutor() as pool:
        holder = worker.connect()
        try:
            holder.execute("SET citus.enable_manual_changes_to_shards = on")
            holder.execute(f"BEGIN; LOCK {shard} IN SHARE MODE")
            run = pool.submit(db.execute, MERGE)
            wait_for(worker, AT_WORK, 1)
            yield run
        finally:
            holder.close()


def assert_complete(db, versions=100):
    assert value(db, "SELECT count(*) FROM history") == versions
    assert value(db, "SELECT count(*) FROM scd2.verify('history', true)") == 0


def test_an_error_names_its_shard_and_keeps_its_parts(db):
    define(db)
    before = value(db, PROGRESS)
    db.execute("INSERT INTO log VALUES (7, '2025-01-03', 0)")
    shard = value(db, "SELECT get_shard_id_for_distribution_column('history', 7)")
    with refused("21000", rf"shard shop.history_{shard} on .* tie for key \(id\)=\(7\)", "on_tie"):
        db.execute(MERGE)
    assert value(db, "SELECT count(*) FROM history WHERE id = 7") == 0
    assert value(db, PROGRESS) == before

    db.execute("DELETE FROM log WHERE v = 0")
    db.execute(MERGE)
    assert_complete(db)


def test_a_shard_that_refuses_a_deletion_keeps_its_versions(db):
    define(db, deleted_when="v < 0")
    db.execute(MERGE)
    stored = "SELECT array_agg(h ORDER BY valid_from)::text FROM history h WHERE id = 7"
    before = value(db, stored), value(db, PROGRESS)
    db.execute("UPDATE log SET v = -1 WHERE id = 7 AND v = 5")
    db.execute("INSERT INTO log SELECT id, '2025-01-06', 6 FROM generate_series(1, 20) id")
    with refused("55000", r"shard .* key \(id\)=\(7\) would erase its version", "prune"):
        db.execute(MERGE)
    assert (value(db, stored), value(db, PROGRESS)) == before

    db.execute("UPDATE log SET v = 5 WHERE v = -1")
    db.execute(MERGE)
    assert_complete(db, versions=120)


def test_a_worker_stops_in_mid_run(citus, db):
    define(db)
    before = value(db, PROGRESS)
    survivor, victim = citus.workers
    shard = shards_on(db, victim)[0]
    with held_up(db, victim) as run:
        victim.stop("immediate")
        try:
            with refused("08006", f"shard {shard} on {victim.directory}:5432 failed"):
                run.result()
        finally:
            victim.start()

    assert value(db, PROGRESS) == before
    assert value(db, "SELECT count(*) FROM scd2.runs WHERE target = 'history'::regclass") == 0
    with victim.connect() as connection:
        assert value(connection, f"SELECT count(*) FROM {shard}") == 0
    with survivor.connect() as connection:
        assert value(connection, f"SELECT count(*) FROM {shards_on(db, survivor)[0]}") > 0
    db.execute(MERGE)
    assert_complete(db)
    assert value(db, PROGRESS) != before


def test_a_cancel_reaches_the_shards(citus, db):
    define(db)
    with held_up(db, citus.workers[0]) as run:
        db.cancel()
        with refused("57014", "canceling statement"):
            run.result()
        wait_for(citus.workers[0], AT_WORK, 0)
    db.execute(MERGE)
    assert_complete(db)


def test_a_move_waits_for_a_run(citus, db):
    define(db)
    origin, destination = citus.workers
    shard_id = int(shards_on(db, origin)[0].rsplit("_", 1)[1])
    move = "SELECT citus_move_shard_placement(%s, %s, 5432, %s, 5432, 'block_writes')"
    arguments = [shard_id, str(origin.directory), str(destination.directory)]
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    with citus.coordinator.connect() as mover, ThreadPoolExecutor() as pool:
        with held_up(db, origin) as run:
            moved = pool.submit(mover.execute, move, arguments)
            wait_for(citus.coordinator, waiting, 1)
        run.result()
        moved.result()
    assert len(shards_on(db, destination)) == 3
    assert_complete(db)


def test_rebalancing_between_runs(citus, db):
    # A moved shard is made afresh, without the dropped column that its shell still counts.
    db.execute("ALTER TABLE log ADD spare int")
    define(db)
    db.execute("ALTER TABLE log DROP spare")
    db.execute("ALTER TABLE history DROP spare")
    db.execute("CALL scd2.merge('history', range_end => '2025-01-03')")

    drained = [str(citus.workers[0].directory)]
    db.execute("SELECT citus_drain_node(%s, 5432, 'force_logical')", drained)
    db.execute("SELECT citus_set_node_property(%s, 5432, 'shouldhaveshards', true)", drained)
    assert shards_on(db, citus.workers[0]) == []
    db.execute("CALL scd2.merge('history', range_end => '2025-01-05')")

    db.execute("CALL citus_cleanup_orphaned_resources()")
    db.execute(
        "SELECT rebalance_table_shards('log', shard_transfer_mode => 'block_writes',"
        " rebalance_strategy => 'by_shard_count')"
    )
    assert len(shards_on(db, citus.workers[0])) == 2
    closing = (
        "SELECT count(*) FROM scd2.diff(NULL::history) WHERE (version).valid_to = '2025-01-05'"
    )
    assert value(db, closing) == 20
    assert value(db, "SELECT count(valid_to) FROM scd2.snapshot_range(NULL::history)") == 80
    db.execute(MERGE)
    assert_complete(db)


@pytest.mark.parametrize("options", [{"strategy": "check"}, {"strategy": "dumps"}, {"prune": True}])
def test_rows_that_leave_after_the_guards_have_passed(citus, db, options):
    define(db, **options)
    db.execute(MERGE)
    db.execute("UPDATE log SET v = -v WHERE v = 5")
    with held_up(db, citus.workers[0]) as run, citus.coordinator.connect() as other:
        # Only the waiting shard has yet to read its rows.
        held = shards_on(other, citus.workers[0])[0].rpartition("_")[2]
        ids = value(
            other,
            "SELECT array_agg(id) FROM generate_series(1, 20) id"
            f" WHERE get_shard_id_for_distribution_column('shop.history', id) = {held}",
        )
        other.execute("DELETE FROM shop.log WHERE id = ANY (%s)", [ids])
    with refused("40001", "the source has lost rows during the run"):
        run.result()
    assert value(db, "SELECT count(*) FROM history WHERE valid_to IS NULL AND abs(v) = 5") == 20


def test_a_source_that_is_emptied_while_it_is_summed_up(citus, db):
    db.execute(
        "CREATE FUNCTION gate() RETURNS boolean STABLE LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END'"
    )
    define(db, source=None, source_query="SELECT * FROM log WHERE gate()", prune=True)
    db.execute(MERGE)
    db.execute("UPDATE log SET v = 0 WHERE v = 5")
    db.execute("SET citus.force_max_query_parallelization = on")
    summing = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with ThreadPoolExecutor() as pool, ExitStack() as gates:
        for worker in citus.workers:
            gates.enter_context(worker.connect()).execute("SELECT pg_advisory_lock(1)")
        run = pool.submit(db.execute, MERGE)
        for worker in citus.workers:
            wait_for(worker, summing, 2)
        with citus.coordinator.connect() as other:
            other.execute("DELETE FROM shop.log")
    with refused("40001", "the source has lost rows during the run"):
        run.result()
    assert value(db, "SELECT count(*) FROM history") == 100

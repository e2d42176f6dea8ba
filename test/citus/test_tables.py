"""Which distributed tables a definition takes, and what it says about the others."""

import pytest

from citus.calls import define, refused, value

HISTORY = "CREATE TABLE history (LIKE log, valid_from timestamptz, valid_to timestamptz{})"


def distribute(db, table, column="id", colocate_with="log"):
    db.execute(
        "SELECT create_distributed_table(%s, %s, colocate_with => %s)",
        [table, column, colocate_with],
    )


def test_a_new_target_is_colocated(db):
    define(db, key="v, id")
    found = db.execute(
        "SELECT colocationid, column_to_column_name(logicalrelid, partkey) FROM pg_dist_partition"
        " WHERE logicalrelid IN ('log'::regclass, 'history'::regclass)"
    ).fetchall()
    assert found == [(found[0][0], "id")] * 2


def test_distribution_column_outside_the_key(db):
    with refused("55000", 'distributed on column "id", which is not in the key', "one of v"):
        define(db, key="v")
    assert value(db, "SELECT to_regclass('history')") is None


def test_a_target_of_the_same_transaction_is_colocated(db):
    with db.transaction():
        db.execute(HISTORY.format(""))
        define(db)
    assert value(db, "SELECT inserted FROM scd2.apply('history')") == 100


@pytest.mark.parametrize("placement", [None, ("id", "none"), ("v", "log")])
def test_a_target_that_is_not_colocated(db, placement):
    db.execute(HISTORY.format(""))
    if placement:
        distribute(db, "history", *placement)
    call = f"{'alter' if placement else 'create'}_distributed_table"
    call += "('shop.history', 'id', colocate_with => 'shop.log')"
    with refused("55000", "target shop.history is not co-located with source shop.log", call):
        define(db)
    db.execute(f"SELECT {call}")
    define(db)


def test_sources_that_are_not_colocated(db):
    db.execute("CREATE TABLE other (LIKE log)")
    with refused("55000", "source shop.other is not co-located"):
        define(db, source="other, log")


def test_a_distributed_target_of_a_local_source(db):
    db.execute("CREATE TABLE local (LIKE log);" + HISTORY.format(""))
    distribute(db, "history")
    with refused("55000", "is distributed, but its source is not"):
        define(db, source="local")


def test_a_reference_table_as_target(db):
    db.execute(HISTORY.format(""))
    db.execute("SELECT create_reference_table('history')")
    with refused("0A000", "not distributed by hash"):
        define(db)


def test_replicated_shards(db):
    db.execute("SET citus.shard_replication_factor = 2; CREATE TABLE twice (LIKE log)")
    distribute(db, "twice", colocate_with="none")
    with refused("0A000", "are replicated"):
        define(db, source="twice")


@pytest.mark.parametrize("column", ["bigserial", "bigint GENERATED ALWAYS AS IDENTITY"])
def test_a_surrogate_id_from_a_sequence(db, column):
    db.execute(HISTORY.format(f", sk {column}"))
    distribute(db, "history")
    with refused("0A000", 'column "sk" .* is filled from a sequence'):
        define(db)


def test_tables_that_are_distributed_after_define(db):
    db.execute("CREATE TABLE later AS TABLE log")
    define(db, source="later")
    db.execute("CALL scd2.merge('history')")
    distribute(db, "later")
    with refused("55000", "target shop.history is not co-located"):
        db.execute("CALL scd2.merge('history')")


def test_what_needs_one_server(db):
    with refused("0A000", "keep_undo is not supported"):
        define(db, keep_undo=1)
    with refused("0A000", "keep_past is not supported"):
        define(db, keep_past="forever")
    define(db)
    for call in ("CALL scd2.undo", "CALL scd2.repair", "SELECT scd2.audit"):
        with refused("0A000", 'is not supported on distributed target "history"'):
            db.execute(f"{call}('history')")


def test_chain_reads_the_shards_in_its_own_zone(db):
    db.execute("ALTER TABLE log ALTER at TYPE timestamp")
    db.execute("CREATE TABLE local AS TABLE log")
    query = (
        "SELECT (version).*, valid_from, valid_to FROM scd2.chain(NULL::{}, 'id', 'at', 'day',"
        " '2025-01-02', '2025-01-05', time_zone => 'America/Lima')"
    )
    found = db.execute(query.format("log")).fetchall()
    assert len(found) == 60
    assert found == db.execute(query.format("local")).fetchall()


def test_the_workers_get_their_zone_back(db):
    zone = "SELECT DISTINCT current_setting('TimeZone') || left(id::text, 0) FROM log"
    with db.transaction():
        db.execute("SELECT FROM scd2.chain(NULL::log, 'id', 'at', time_zone => 'America/Lima')")
        assert value(db, zone) == "Pacific/Chatham"
        assert value(db, "SHOW TimeZone") == "UTC"


def test_a_reference_table_as_source(db):
    db.execute("CREATE TABLE small AS TABLE log")
    db.execute("SELECT create_reference_table('small')")
    define(db, source="small")
    assert value(db, "SELECT inserted FROM scd2.apply('history')") == 100


def test_chain_agg_runs_on_the_workers(db):
    db.execute("CREATE TABLE local AS TABLE log")
    query = (
        "SELECT (v.version).*, v.valid_from, v.valid_to"
        " FROM (SELECT scd2.chain_agg(l, l.at, 'day') AS chain FROM {} l GROUP BY id) g,"
        " scd2.versions(g.chain, 'at') v ORDER BY 1, 2"
    )
    plan = "\n".join(line for (line,) in db.execute("EXPLAIN " + query.format("log")))
    on_coordinator, on_worker = plan.split("->  Task", 1)
    assert "Aggregate" in on_worker
    assert "Aggregate" not in on_coordinator
    found = db.execute(query.format("log")).fetchall()
    assert len(found) == 100
    assert found == db.execute(query.format("local")).fetchall()

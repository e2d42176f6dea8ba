"""What the coordinator decides for all shards."""

import psycopg
import pytest

from citus.calls import define, refused, value
from citus.servers import citus_cluster

ROWS = "SELECT array_agg(h ORDER BY id, valid_from)::text FROM history h"


def merge(db, arguments=""):
    call = f"scd2.apply('history'{arguments and ', ' + arguments})"
    return db.execute(f"SELECT rows_read, inserted, updated, deleted FROM {call}").fetchone()


def test_counts_add_up_to_one_run(db):
    define(db)
    assert merge(db, "range_end => '2025-01-04'") == (60, 60, 0, 0)
    assert merge(db) == (40, 40, 20, 0)
    assert merge(db) == (0, 0, 0, 0)
    assert value(db, "SELECT count(*) FROM scd2.runs WHERE target = 'history'::regclass") == 3
    assert value(db, "SELECT count(*) FROM history WHERE valid_to IS NULL AND v = 5") == 20
    assert value(db, "SELECT count(*) FROM scd2.verify('history', true)") == 0


def test_no_source_row_passes_through_the_coordinator(db):
    define(db)
    sent = []
    db.add_notice_handler(lambda notice: sent.append(notice.message_primary))
    db.execute("SET citus.log_remote_commands = on")
    db.execute("CALL scd2.backfill('history', batch => '2 days')")
    db.execute("RESET citus.log_remote_commands")
    assert value(db, "SELECT count(*) FROM history") == 100
    reads = [text for text in sent if "FROM shop.log_" in text]
    assert reads
    # The last is the search for a row without a proper time, which would be an error.
    summaries = ("min(", "max(", "LIMIT", " BC'")
    assert [text for text in reads if not any(word in text for word in summaries)] == []


@pytest.mark.parametrize("pool_size", [1, 16])
def test_backfill(db, pool_size):
    define(db)
    db.execute(f"SET citus.max_adaptive_executor_pool_size = {pool_size}")
    db.execute("CALL scd2.backfill('history', batch => '1 day')")
    assert value(db, "SELECT count(*) FROM scd2.runs WHERE target = 'history'::regclass") == 5
    assert value(db, "SELECT count(*) FROM history") == 100
    assert merge(db) == (0, 0, 0, 0)


def test_adoption(db):
    define(db)
    merge(db, "range_end => '2025-01-05'")
    db.execute("SELECT scd2.forget('history')")
    define(db)
    assert merge(db) == (60, 20, 20, 0)


def test_verify_sees_every_shard(db):
    define(db, column_names='{"scd_id": "scd_id"}')
    merge(db)
    db.execute("DELETE FROM history WHERE v = 2")
    db.execute("UPDATE history SET scd_id = 'same' WHERE v = 5")
    found = db.execute("SELECT problem, count(*) FROM scd2.verify('history', true) GROUP BY 1")
    assert dict(found) == {"gap": 20, "missing": 20, "duplicate_scd_id": 20}


def test_an_emptied_target_is_filled_again(db):
    define(db)
    merge(db)
    db.execute("TRUNCATE history")
    assert merge(db) == (100, 100, 0, 0)


@pytest.mark.parametrize("key_filter", ["NULL", "'id = 1'"])
def test_the_share_of_deleted_keys_is_that_of_the_whole_dump(db, key_filter):
    define(db, strategy="dumps")
    merge(db, "range_end => '2025-01-04'")
    before = value(db, ROWS)
    shard = "get_shard_id_for_distribution_column('log', {})"
    ids = f"SELECT array_agg(i) FROM generate_series(1, 20) i WHERE {shard.format('i')} = "
    neighbours = value(db, ids + shard.format(1))
    db.execute("DELETE FROM log WHERE v = 4 AND id <= 11")
    with refused("55000", "would delete 11 of 20 keys"):
        merge(db, f"key_filter => {key_filter}")
    assert value(db, ROWS) == before

    # A shard that has no row of a dump must still know of it.
    db.execute("INSERT INTO log SELECT i, '2025-01-04', 4 FROM generate_series(1, 11) i")
    db.execute("DELETE FROM log WHERE v = 4 AND id = ANY (%s)", [neighbours])
    merge(db)
    assert value(db, "SELECT count(*) FROM history WHERE v = 4") == 20 - len(neighbours)
    assert value(db, "SELECT count(*) FROM history WHERE valid_to = '2025-01-04'") == 20


def test_the_dump_after_a_late_one_is_judged_by_the_keys_of_all_shards(db):
    define(db, strategy="dumps")
    merge(db)
    late = "INSERT INTO log SELECT i, '2025-01-02', 2 FROM generate_series(21, 41) i"
    db.execute(late)
    with refused("55000", "2025-01-03.* would delete 21 of 41 keys"):
        merge(db, "'2025-01-02', '2025-01-03'")
    db.execute("DELETE FROM log WHERE id = 41")
    merge(db, "'2025-01-02', '2025-01-03'")
    assert value(db, "SELECT count(*) FROM history WHERE id > 20 AND valid_to = '2025-01-03'") == 20


@pytest.mark.parametrize(
    "arguments", ["full_refresh => true", "'2025-01-01', '2025-02-01', prune => true"]
)
def test_a_trimmed_source_stops_every_shard(db, arguments):
    define(db)
    merge(db)
    before = value(db, ROWS)
    db.execute("DELETE FROM log WHERE v = 1")
    db.execute("UPDATE log SET v = 0")
    with refused("55000", "would drop the stored event of key .* at 2025-01-01"):
        merge(db, arguments)
    assert value(db, ROWS) == before
    assert merge(db, arguments + ", force => true") == (80, 0, 80, 20)


def test_an_empty_shard_is_no_empty_source(db):
    db.execute("DELETE FROM log WHERE v > 1")
    define(db, strategy="check", updated_at=None, hard_deletes="invalidate")
    merge(db)
    assert value(db, "SELECT count(DISTINCT valid_from) FROM history") == 1
    db.execute("DELETE FROM log WHERE id > 1")
    with refused("55000", "would delete 19 of 20 keys"):
        merge(db)
    db.execute("SELECT scd2.set_option('history', 'max_delete_fraction', '1')")
    assert merge(db) == (1, 0, 19, 0)
    db.execute("DELETE FROM log")
    with refused("55000", "the source is empty"):
        merge(db)
    assert value(db, "SELECT count(*) FROM history WHERE valid_to IS NULL") == 1


def test_a_warning_of_a_shard_arrives(db):
    db.execute("DELETE FROM log WHERE v > 1")
    db.execute("UPDATE log SET at = '2205-01-01' WHERE id = 7")
    define(db, strategy="timestamp", hard_deletes="invalidate", max_delete_fraction=0.5)
    merge(db)
    db.execute("DELETE FROM log WHERE id = 7")
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    merge(db)
    assert ["(id)=(7)" in text for text in notices] == [True]


@pytest.mark.parametrize("call", ["SELECT scd2.apply", "CALL scd2.merge", "CALL scd2.backfill"])
def test_columns_follow_the_source(db, call):
    define(db)
    merge(db, "range_end => '2025-01-05'")
    db.execute("ALTER TABLE log ADD note text DEFAULT 'a \"b\"', ALTER v TYPE bigint")
    db.execute("UPDATE log SET v = 1e10 WHERE v = 5")
    db.execute(f"{call}('history')")
    assert value(db, """SELECT count(*) FROM history WHERE v = 1e10 AND note = 'a "b"'""") == 20

    db.execute("ALTER TABLE log DROP v")
    db.execute(f"{call}('history')")
    assert value(db, "SELECT count(v) FROM history") == 100
    assert value(db, "SELECT count(v) FROM scd2.snapshot_range(NULL::history)") == 100


def test_transaction_blocks(db):
    define(db)
    with refused("25001", "inside a transaction block"), db.transaction():
        merge(db)
    with refused("25001", 'has changed or locked distributed table "log"'):
        db.execute("DO $$ BEGIN DELETE FROM log WHERE id = 1; CALL scd2.merge('history'); END $$")
    with refused("25001", 'has changed or locked distributed table "history"'), db.transaction():
        db.execute("TRUNCATE history")
        db.execute("SELECT FROM scd2.diff(NULL::history)")
    db.execute("ALTER TABLE log ADD note text")
    with refused("25001", "in a transaction that has used it"):
        db.execute("DO $$ BEGIN PERFORM FROM history; CALL scd2.merge('history'); END $$")
    with db.transaction():
        assert value(db, "SELECT count(*) FROM scd2.diff(NULL::history)") == 100
    assert value(db, "SELECT count(*) FROM history") == 0


def test_partitioned_tables(db):
    db.execute(
        "CREATE TABLE history (LIKE log, valid_from timestamptz, valid_to timestamptz,"
        " token uuid DEFAULT gen_random_uuid()) PARTITION BY RANGE (valid_to)"
    )
    db.execute("CREATE TABLE open PARTITION OF history DEFAULT")
    db.execute("CREATE TABLE closed PARTITION OF history FOR VALUES FROM (MINVALUE) TO (MAXVALUE)")
    db.execute("SELECT create_distributed_table('history', 'id', colocate_with => 'log')")
    define(db)
    db.execute("CALL scd2.backfill('history', batch => '2 days')")
    assert value(db, "SELECT count(DISTINCT token) FROM open") == 20
    assert value(db, "SELECT count(DISTINCT token) FROM closed") == 80


def test_rights(citus, db):
    db.execute("DROP ROLE IF EXISTS keeper, reader")
    db.execute("CREATE ROLE keeper LOGIN")
    db.execute("CREATE ROLE reader LOGIN")
    db.execute("GRANT ALL ON SCHEMA shop TO keeper, reader")
    db.execute("ALTER TABLE log OWNER TO keeper")
    db.execute("ALTER TABLE log ADD who text DEFAULT 'keeper'")
    with citus.coordinator.connect(user="keeper") as keeper:
        keeper.execute("SET search_path = shop")
        define(keeper, deleted_when="who <> session_user")
        assert merge(keeper, "range_end => '2025-01-03'") == (40, 40, 0, 0)
    # A superuser's run reaches the shards as the owner.
    db.execute("ALTER TABLE log ADD note text")
    assert merge(db) == (60, 60, 20, 0)

    with citus.coordinator.connect(user="reader") as reader:
        with refused("42501", "permission denied"):
            reader.execute("SELECT FROM scd2.verify('shop.history')")
        db.execute("GRANT ALL ON history TO reader")
        assert value(reader, "SELECT count(*) FROM scd2.verify('shop.history')") == 0
        with refused("42501", "permission denied for table log"):
            reader.execute("SELECT FROM scd2.diff(NULL::shop.history)")
        with refused("42501", "must be owner"):
            reader.execute("CALL scd2.merge('shop.history')")

    host, shard = db.execute(
        "SELECT nodename, shard_name FROM citus_shards WHERE table_name = 'history'::regclass"
    ).fetchone()
    with psycopg.connect(citus.workers[0].dsn(user="reader"), host=host, autocommit=True) as reader:
        with refused("42501", "must be owner"):
            reader.execute("SELECT scd2_engine.run_on_shard('write', %s, '{}', '{}')", [shard])
        with refused("42809", "is not a shard"):
            reader.execute("SELECT scd2_engine.run_on_shard('count', 'shop.history', '{}', '{}')")


def test_a_new_shard_count_needs_a_new_define(db):
    define(db)
    merge(db, "range_end => '2025-01-05'")
    db.execute(
        "SELECT alter_distributed_table('log', shard_count => 3, cascade_to_colocated => true)"
    )
    with refused("42704", "has no definition"):
        merge(db)
    define(db)
    assert merge(db) == (60, 20, 20, 0)


def test_a_coordinator_that_holds_the_shards_itself(citus):
    with citus_cluster(workers=0) as alone, alone.coordinator.connect() as db:
        host = [str(alone.coordinator.directory)]
        db.execute("SELECT citus_set_node_property(%s, 5432, 'shouldhaveshards', true)", host)
        db.execute("CREATE TABLE log (id int, at date)")
        db.execute("SELECT create_distributed_table('log', 'id')")
        db.execute("INSERT INTO log SELECT id, '2025-01-01' FROM generate_series(1, 20) id")
        define(db, strategy="dumps")
        assert merge(db) == (20, 20, 0, 0)
        db.execute("ALTER TABLE log ADD v int")
        db.execute("INSERT INTO log SELECT id, '2025-01-02', 1 FROM generate_series(1, 15) id")
        assert merge(db) == (15, 15, 20, 0)

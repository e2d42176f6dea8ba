"""A first load into a table that has indexes: they are filled afterwards, and lack nothing."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from support.ledger import value, wait_until

# Just enough rows for a build, also in the partition of the closed versions.
KEYS, DAYS = 1000, 11
LOG = f"""
CREATE EXTENSION amcheck;
CREATE TABLE log AS
SELECT nullif(id, 7) AS id, id || '/' || day AS v, date '2025-01-01' + day AS at
FROM generate_series(1, {KEYS}) id, generate_series(1, {DAYS}) day"""
COLUMNS = """sk bigint GENERATED ALWAYS AS IDENTITY, junk int, LIKE log, valid_from date,
             valid_to date, loud text GENERATED ALWAYS AS (upper(v)) STORED"""
TABLE = f"CREATE TABLE h ({COLUMNS}, PRIMARY KEY (sk)); ALTER TABLE h DROP junk"
PARTITIONED = f"""
CREATE TABLE h ({COLUMNS}) PARTITION BY RANGE (valid_to); ALTER TABLE h DROP junk;
CREATE TABLE h_closed PARTITION OF h FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
CREATE TABLE h_open PARTITION OF h DEFAULT;
CREATE INDEX h_sk ON h (sk)"""
FACTS = "CREATE TABLE facts (id int, at date, sk bigint REFERENCES h)"
MERGE = "SELECT inserted FROM scd2.apply('h')"
RIGHT = "SELECT id, v, at, lead(at) OVER (PARTITION BY id ORDER BY at) FROM log ORDER BY 1, 3"
INDEXES = """pg_index JOIN pg_class c ON c.oid = indexrelid AND relkind = 'i'
             WHERE indrelid::regclass::text ~ '^h(_closed|_open)?$'"""
BOTH = {"h_pkey", "h_id_valid_from_idx"}


def define(db, create=TABLE, options=""):
    db.execute(f"""{LOG}; {create};
                   SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at'
                                      {options})""")


def files(db):
    return set(db.execute(f"SELECT relname, relfilenode FROM {INDEXES}"))


def check_indexes(db):
    db.execute(f"""SELECT bt_index_parent_check(indexrelid, true) FROM {INDEXES} AND indisvalid
                   AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')""")


def check(db):
    stored = db.execute("SELECT id, v, valid_from, valid_to FROM h ORDER BY 1, 3").fetchall()
    assert stored == db.execute(RIGHT).fetchall()
    check_indexes(db)


def load(db):
    """Merges, and returns the indexes that were built anew."""
    before = files(db)
    assert value(db, MERGE) == value(db, "SELECT count(*) FROM log")
    return {name for name, _ in before - files(db)}


def one_more_day(db):
    db.execute("INSERT INTO log SELECT id, 'new', max(at) + 1 FROM log GROUP BY id")
    assert value(db, MERGE) == KEYS
    check(db)


def is_waiting(db, other):
    query = f"SELECT pg_blocking_pids({other.info.backend_pid}) <> '{{}}'"
    return lambda: value(db, query)


SHAPES = {
    "surrogate key": (TABLE, BOTH),
    "foreign key": (f"{TABLE}; {FACTS}", BOTH),
    "deferred foreign key": (f"{TABLE}; {FACTS[:-1]} INITIALLY DEFERRED)", BOTH),
    "unlogged": (f"{TABLE}; ALTER TABLE h SET UNLOGGED", BOTH),
    "temporary": (TABLE.replace("TABLE", "TEMP TABLE", 1), BOTH),
    "partitions": (PARTITIONED, {"h_closed_sk_idx", "h_closed_id_valid_from_idx"}),
    "deferrable key": (f"{TABLE}; ALTER TABLE h ADD UNIQUE (id, at) DEFERRABLE", set()),
    "many kinds": (
        f"""{TABLE};
        CREATE FUNCTION own(v text) RETURNS text IMMUTABLE
        LANGUAGE plpgsql AS 'BEGIN RETURN reverse(v); END';
        CREATE UNIQUE INDEX open ON h (id) NULLS NOT DISTINCT WHERE valid_to IS NULL;
        CREATE INDEX computed ON h (lower(loud) DESC) INCLUDE (v);
        CREATE INDEX ON h (own(v)); CREATE INDEX ON h USING hash (v);
        ALTER TABLE h ADD EXCLUDE (sk WITH =);
        CREATE INDEX invalid ON h (at);
        UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'invalid'::regclass""",
        BOTH | {"open", "computed"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_indexes_are_built_afterwards(db, shape):
    create, built = SHAPES[shape]
    define(db, create)
    assert load(db) == built
    check(db)
    one_more_day(db)


@pytest.mark.parametrize(
    "cause",
    [
        "DELETE FROM log WHERE id > 10",
        "INSERT INTO h (id, valid_from) VALUES (1, '2000-01-01'); DELETE FROM h",
        "SET default_transaction_isolation = serializable",
        "BEGIN; SET enable_seqscan = off; DECLARE c CURSOR FOR SELECT FROM h WHERE sk = 1",
    ],
)
def test_rows_are_added_where_a_build_is_not_in_order(db, cause):
    define(db)
    db.execute(cause)
    assert load(db) == set()
    check(db)


@pytest.mark.parametrize("relation", ["h", "h_current"])
def test_a_load_does_not_wait_for_a_reader(db, dsn, relation):
    define(db)
    db.execute("SELECT scd2.create_views('h'); CALL scd2.merge('h'); TRUNCATE h")
    db.execute("SET lock_timeout = '10s'")
    with psycopg.connect(dsn) as reader, db.transaction():
        reader.execute(f"SET lock_timeout = '10s'; TABLE {relation}")
        assert load(db) == set()
        assert value(reader, "SELECT count(*) FROM h WHERE sk > 0") == 0
    check(db)


def test_a_reader_of_a_view_waits_at_the_view(db, dsn):
    define(db)
    db.execute("SELECT scd2.create_views('h'); CALL scd2.merge('h'); TRUNCATE h")
    with psycopg.connect(dsn, autocommit=True) as reader, ThreadPoolExecutor() as pool:
        with db.transaction():
            assert load(db) == BOTH
            read = pool.submit(value, reader, "SELECT count(*) FROM h_current")
            wait_until(is_waiting(db, reader))
            db.execute("SELECT scd2.create_views('h')")
        assert read.result() == KEYS


@pytest.mark.parametrize("sk", [5000, -1])
@pytest.mark.parametrize("commits_first", [True, False])
def test_another_writer_during_the_load(db, dsn, sk, commits_first):
    """The load stops at its last key, when most of its rows are written and none is indexed."""
    define(
        db,
        f"""{TABLE};
        CREATE FUNCTION pause() RETURNS boolean LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN true; END';
        ALTER TABLE h ADD CHECK (CASE WHEN id = {KEYS} THEN pause() END)""",
    )
    before = files(db)
    with psycopg.connect(dsn) as other, ThreadPoolExecutor() as pool:
        other.execute("SELECT pg_advisory_lock(1); SET lock_timeout = '10s'")
        run = pool.submit(db.execute, MERGE)
        wait_until(is_waiting(other, db))
        other.execute(f"INSERT INTO h (sk, id) OVERRIDING SYSTEM VALUE VALUES ({sk}, 0)")
        if commits_first:
            other.commit()
        other.execute("SELECT pg_advisory_unlock(1)")
        blocked = f"SELECT wait_event FROM pg_stat_get_activity({db.info.backend_pid})"
        with psycopg.connect(dsn, autocommit=True) as watcher:
            wait_until(lambda: run.done() or value(watcher, blocked) == "transactionid")
        other.commit()
        assert isinstance(run.exception(), errors.UniqueViolation if sk > 0 else type(None))
    assert (files(db) != before) == (commits_first and sk < 0)
    assert value(db, "SELECT count(*) FROM h") == 1 + (sk < 0) * KEYS * DAYS
    check_indexes(db)


@pytest.mark.parametrize("create", [TABLE, PARTITIONED])
def test_a_rollback_brings_back_the_empty_indexes(db, create):
    define(db, create)
    before = files(db)
    with db.transaction(force_rollback=True):
        assert load(db)
    assert files(db) == before
    load(db)
    check(db)
    db.execute("VACUUM h")
    one_more_day(db)


@pytest.mark.parametrize("last_key", [10, KEYS])
def test_a_unique_constraint_holds(db, last_key):
    define(db, f"{TABLE}; ALTER TABLE h ADD CONSTRAINT one_v UNIQUE (v)")
    db.execute(f"DELETE FROM log WHERE id > {last_key}; UPDATE log SET v = '1/1' WHERE v = '2/2'")
    with pytest.raises(errors.UniqueViolation) as refusal:
        db.execute(MERGE)
    assert refusal.value.diag.constraint_name == "one_v"
    assert value(db, "SELECT count(*) FROM h") == 0


def test_linked_facts_follow_and_undo_takes_the_load_back(db):
    define(db, f"{TABLE}; {FACTS}", ", keep_undo => 2")
    db.execute("INSERT INTO facts SELECT id, at FROM log WHERE id < 5")
    db.execute("CALL scd2.link('facts', 'h', at => 'at', columns => 'sk')")
    assert load(db) == BOTH
    assert value(db, "SELECT count(*) FROM facts JOIN h USING (id, at, sk)") == 4 * DAYS
    one_more_day(db)
    db.execute("CALL scd2.undo('h'); CALL scd2.undo('h')")
    assert value(db, "SELECT (SELECT count(*) FROM h) + count(sk) FROM facts") == 0
    check_indexes(db)


@pytest.mark.parametrize("keeps_journal", [False, True])
def test_a_foreign_key_to_the_target_leaves_inserts_to_the_bulk_path(db, keeps_journal):
    define(db, f"{TABLE}; {FACTS}", f", keep_undo => {int(keeps_journal)}")
    load(db)
    db.execute("INSERT INTO facts (sk) SELECT sk FROM h WHERE id = 1")
    # The rows of a batch get their defaults before any of them is written.
    db.execute("""ALTER TABLE h ADD written bigint;
                  ALTER TABLE h ALTER written
                  SET DEFAULT pg_stat_get_xact_tuples_inserted('h'::regclass)""")

    def inserts_in_bulk(keys, day):
        db.execute(f"INSERT INTO log SELECT unnest(ARRAY{keys}), 'new', '{day}'")
        assert value(db, MERGE) == len(keys)
        check(db)
        return value(db, f"SELECT count(DISTINCT written) FROM h WHERE at = '{day}'") == 1

    assert inserts_in_bulk([-1, -2], "2025-02-01")
    if keeps_journal:
        db.execute("CALL scd2.undo('h')")
        assert value(db, "SELECT count(*) FROM h") == KEYS * DAYS
        db.execute("DELETE FROM log WHERE id < 0")
    # Beside updates, the journal's triggers note all of a run.
    assert inserts_in_bulk([1, 2], "2025-02-02") != keeps_journal

    db.execute("DELETE FROM log WHERE v = '1/3'")
    with pytest.raises(errors.ForeignKeyViolation):
        db.execute("CALL scd2.merge('h', '2025-01-01', '2025-03-01', prune => true, force => true)")

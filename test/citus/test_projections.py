"""Views and queries that filter one distributed table, or compute columns from it."""

import pytest

from citus.calls import define, refused, value

STAGED = """
    WITH source AS (SELECT * FROM log),
         renamed AS (SELECT v * 2 AS twice, id AS person, at FROM source WHERE id % 5 <> 0)
    SELECT * FROM renamed
"""
QUERIES = {
    "with": STAGED,
    "subquery": "SELECT * FROM (SELECT a + 0, a, at FROM log l (a)) x (n, person)",
    "whole row": "SELECT id AS person, at, to_jsonb(log) - 'at' AS doc FROM log ORDER BY at;",
    "zone": "SELECT id AS person, at::date AS at, at::text AS said, 'a''b\\ü%s' AS c FROM log",
    "sublink": "SELECT id AS person, at, (SELECT max(x) FROM unnest(ARRAY[v, 3]) x) FROM log",
    "view": "SELECT * FROM staged WHERE twice > 2",
    "function": "SELECT id AS person, at, halved(v) FROM log",
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_query_gives_the_rows_of_one_server(twins, query):
    twins.run(f"CREATE VIEW staged AS {STAGED}")
    twins.run("CREATE FUNCTION halved(n int) RETURNS int IMMUTABLE RETURN n / 2")
    twins.define(source=None, source_query=query, key="person", time_zone="America/Lima")
    assert twins.merge()[1] >= 64
    twins.run("INSERT INTO log VALUES (1, '2024-03-01', 8)")
    assert twins.run("SELECT count(*) FROM scd2.diff(NULL::history)") == [(1,)]
    assert twins.merge() == (1, 1, 0, 0)
    assert twins.run("SELECT * FROM scd2.verify('history', true)") == []


def test_views_beside_tables(twins):
    twins.table("other", "gone int, id int, day date, w int")
    twins.run("INSERT INTO other SELECT 0, id, '2025-01-09', 9 FROM generate_series(1, 20) id")
    twins.run("CREATE VIEW aligned AS SELECT id, day::timestamptz AS at, w FROM other")

    # The view's stored query has the old names, and a new shard would lack the dropped column.
    twins.run("ALTER VIEW aligned RENAME w TO v")
    twins.run("ALTER TABLE other DROP gone")
    twins.run("ALTER TABLE other RENAME day TO since")
    twins.define(source="log, aligned", column_names='{"source": "origin"}')
    assert twins.merge() == (120, 120, 0, 0)


def test_no_row_of_a_query_passes_through_the_coordinator(db):
    define(db, source=None, source_query=STAGED, key="person")
    sent = []
    db.add_notice_handler(lambda notice: sent.append(notice.message_primary))
    db.execute("SET citus.log_remote_commands = on")
    db.execute("CALL scd2.merge('history')")
    reads = [text for text in sent if "FROM shop.log_" in text]
    assert any("row_hash" in text for text in reads)
    summaries = ("min(", "max(", "LIMIT", " BC'")
    assert [text for text in reads if not any(word in text for word in summaries)] == []


def test_what_is_more_than_a_projection(db):
    db.execute("CREATE TABLE local (id int, w int)")
    for query in (
        "SELECT * FROM log JOIN local USING (id)",
        "SELECT log.* FROM log, local",
        "SELECT * FROM log WHERE id IN (SELECT id FROM local)",
        "WITH l AS (TABLE log) SELECT * FROM l WHERE at = (SELECT max(at) FROM l)",
        "SELECT id, at, rank() OVER (ORDER BY v) FROM log",
        "SELECT id, max(at) AS at FROM log GROUP BY id",
        "SELECT DISTINCT ON (v) * FROM log",
        "SELECT * FROM (TABLE log LIMIT 5) few",
        "TABLE log OFFSET 5",
        "TABLE log UNION ALL TABLE log",
        "SELECT * FROM log TABLESAMPLE bernoulli (50)",
        "SELECT *, tableoid AS shard FROM log",
    ):
        with refused("0A000", "shop.log can only filter its rows and compute columns", "Store"):
            define(db, source=None, source_query=query, strategy="log")


@pytest.mark.parametrize("key", ["id % 3", "id::bigint", "v"])
def test_a_key_that_is_not_the_distribution_column(db, key):
    with refused("55000", 'column "id", which is not in the key', "without a cast"):
        define(db, source=None, source_query=f"SELECT {key} AS id, at FROM log")


def test_a_view_is_vetted_on_every_run(db):
    db.execute("CREATE VIEW staged AS TABLE log")
    define(db, source="staged")
    db.execute("CREATE OR REPLACE VIEW staged AS TABLE log LIMIT 5")
    with refused("0A000", "can only filter"):
        db.execute("CALL scd2.merge('history')")
    assert value(db, "SELECT count(*) FROM history") == 0


def test_uncommitted_rows_below_a_query(db):
    define(db, source=None, source_query="TABLE log")
    with refused("25001", 'has changed or locked distributed table "log"'):
        db.execute("DO $$ BEGIN DELETE FROM log WHERE id = 1; CALL scd2.merge('history'); END $$")

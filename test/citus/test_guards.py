"""No data is lost or shown on Citus that one server would keep."""

import psycopg
import pytest

from citus.calls import define, refused, value


@pytest.fixture
def keeper(citus, db):
    """A session of a role that may read log, and does not own it."""
    db.execute("DROP ROLE IF EXISTS guarded, onlooker")
    db.execute("CREATE ROLE guarded LOGIN")
    db.execute("CREATE ROLE onlooker LOGIN")
    db.execute("GRANT ALL ON SCHEMA shop TO guarded, onlooker")
    db.execute("GRANT SELECT ON log TO guarded")
    with citus.coordinator.connect(user="guarded") as connection:
        connection.execute("SET search_path = shop")
        yield connection
    db.execute("DROP SCHEMA shop CASCADE")


def hide_rows(db, condition):
    db.execute("ALTER TABLE log ENABLE ROW LEVEL SECURITY")
    db.execute(f"CREATE POLICY few ON log USING ({condition})")


def test_rows_that_are_newly_hidden_are_not_deleted(db, keeper):
    db.execute("DELETE FROM log WHERE v > 1")
    define(keeper, updated_at=None)
    keeper.execute("CALL scd2.merge('history')")
    hide_rows(db, "id > 2")
    with refused("55000", "row.* security"):
        keeper.execute("CALL scd2.merge('history')")
    assert value(db, "SELECT count(valid_to) FROM history") == 0
    keeper.execute("CALL scd2.merge('history', force => true)")
    assert value(db, "SELECT count(valid_to) FROM history") == 2


@pytest.mark.parametrize("source", [{}, {"source": None, "source_query": "TABLE log"}], ids=str)
def test_a_history_does_not_open_what_its_source_closed(db, keeper, source):
    hide_rows(db, "id > 2")
    keeper.execute("ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO onlooker")
    define(keeper, **source)
    keeper.execute("CALL scd2.merge('history')")
    assert value(db, "SELECT count(*) FROM history") == 90
    may_read = "SELECT has_table_privilege('onlooker', '%s', 'SELECT')"
    assert not db.execute(may_read % "history").fetchone()[0]
    on_shards = db.execute("SELECT result FROM run_command_on_shards('history', %s)", [may_read])
    assert set(on_shards) == {("f",)}


def test_a_view_lends_no_rights_to_a_shard(db, keeper):
    db.execute("CREATE VIEW staged AS TABLE log")
    db.execute("GRANT SELECT ON staged TO guarded")
    define(keeper, source="staged")
    assert value(keeper, "SELECT inserted FROM scd2.apply('history')") == 100
    hide_rows(db, "id > 2")
    with refused("0A000", "with the rights of the owner of view shop.staged"):
        keeper.execute("CALL scd2.merge('history')")


def test_no_value_is_rounded(twins):
    twins.define(on_schema_change="ignore")
    twins.merge()
    twins.run("ALTER TABLE log ALTER v TYPE numeric")
    twins.run("INSERT INTO log VALUES (1, '2025-01-06', 4.49)")
    twins.merge(refused="4.49|exactly|hold")


@pytest.mark.parametrize(
    "call",
    [
        "merge('history', '2025-01-02', '2025-01-03', prune => true, force => true)",
        "erase('history', 'id = 3')",
        "expire('history', '2025-01-04')",
    ],
    ids=["prune", "erase", "expire"],
)
def test_no_row_of_another_table_is_deleted(db, call):
    define(db)
    db.execute("CALL scd2.merge('history')")
    db.execute("ALTER TABLE history ADD UNIQUE (id, valid_from)")
    db.execute("CREATE TABLE facts (id int, since timestamptz)")
    db.execute("SELECT create_distributed_table('facts', 'id')")
    db.execute(
        "ALTER TABLE facts ADD FOREIGN KEY (id, since) REFERENCES history (id, valid_from)"
        " ON DELETE CASCADE"
    )
    db.execute("INSERT INTO facts VALUES (3, '2025-01-02')")
    db.execute("DELETE FROM log WHERE id = 3")
    with pytest.raises(psycopg.Error, match=r"would delete rows of .*facts"):
        db.execute(f"CALL scd2.{call}")
    assert value(db, "SELECT count(*) FROM facts") == 1


def test_erase_picks_only_what_was_meant(twins):
    twins.define()
    twins.merge()
    twins.run("TRUNCATE log")
    twins.run("CREATE TABLE requests AS SELECT 3 AS person")
    twins.run("CALL scd2.erase('history', 'id > 0')", refused="every|all")
    twins.run("CALL scd2.erase('history', 'id IN (SELECT id FROM requests)')", refused='"id"')
    twins.run("CALL scd2.erase('history', 'id IN (SELECT person FROM requests)')")
    assert twins.rows().total() == 95


def test_erase_reaches_a_copy(twins):
    twins.define()
    twins.merge()
    twins.define(
        target="copy", source="history", updated_at="valid_from", valid_until="valid_to", prune=True
    )
    twins.run("CALL scd2.merge('copy')")
    twins.run("DELETE FROM log WHERE id = 3")
    twins.run("CALL scd2.erase('history', 'id = 3')")
    assert twins.rows("copy").total() == 95


def test_expire_changes_no_later_result(twins):
    twins.run("UPDATE log SET v = NULL WHERE v > 1")
    twins.define(partial_cols="v")
    twins.merge()
    twins.run("CALL scd2.expire('history', '2025-01-04')")
    for _ in range(2):
        twins.merge("'2025-01-01', '2025-01-06', prune => true")
    assert twins.run("SELECT count(*), count(v) FROM history") == [(40, 40)]


def test_erase_looks_for_source_rows_in_the_zone_of_the_definition(twins):
    query = "SELECT * FROM log WHERE at::date = '2024-12-31'"
    twins.define(source=None, source_query=query, time_zone="America/Lima")
    assert twins.merge() == (20, 20, 0, 0)
    twins.run("CALL scd2.erase('history', 'id = 3')", refused="still holds")

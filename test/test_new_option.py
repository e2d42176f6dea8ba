"""An option that needs no logic of its own takes one entry in the table of options."""

import psycopg
import pytest

from support import Cluster, Installation, fresh_database, portable_script
from support.ledger import value
from support.releases import CURRENT

ENTRIES = """,
    scd2_engine.entry('patience', type => 'interval', default_value => '01:00:00',
                      defaults => '{"dumps": "02:00:00"}', strategies => '{log,dumps}'),
    scd2_engine.entry('secret_cols', syntax => 'list', outdates => 'rows')"""
DEFINE = "SELECT scd2.define(%s, source => 'log', key => 'id', updated_at => 'at'{})"


def with_entries(script):
    head, end, tail = script.partition("]);\nEND $$;\n\nCOMMENT ON FUNCTION scd2_engine.options ")
    assert end
    return head + ENTRIES + end + tail


def check(db):
    db.execute("CREATE TABLE log AS SELECT 1 AS id, 'a' AS v, current_date AS at")
    db.execute(DEFINE.format(", secret_cols => 'v'"), ["h"])
    db.execute(DEFINE.format(", strategy => 'dumps'"), ["d"])
    db.execute("CALL scd2.merge('h')")
    patience = "SELECT array_agg(patience::text ORDER BY target::text) FROM scd2.definitions"
    assert value(db, patience) == ["02:00:00", "01:00:00"]

    db.execute("SELECT scd2.set_option('h', 'patience', '3 hours')")
    db.execute("ALTER TABLE log RENAME v TO w; CALL scd2.rename_column('h', 'v', 'w')")
    printed = value(db, "SELECT scd2.definition_sql('h')")
    assert "patience => '03:00:00'" in printed and "secret_cols => 'w'" in printed

    with pytest.raises(psycopg.Error, match="changing secret_cols would make the rows"):
        db.execute("SELECT scd2.set_option('h', 'secret_cols', NULL)")
    with pytest.raises(psycopg.Error, match='patience does not apply to strategy "check"'):
        db.execute(DEFINE.format(", strategy => 'check', patience => '1 day'"), ["c"])


def test_in_the_portable_edition():
    with fresh_database(None) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(with_entries(portable_script()))
        check(db)


def test_in_the_extension():
    with Installation.private() as postgres, Cluster(postgres) as cluster:
        script = postgres.path("sharedir") / f"extension/scd2--{CURRENT}.sql"
        script.write_text(with_entries(script.read_text()))
        cluster.initdb()
        cluster.start()
        with cluster.connect() as db:
            db.execute("CREATE EXTENSION scd2")
            check(db)

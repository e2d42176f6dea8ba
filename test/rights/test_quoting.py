"""Names stay names, values stay values, and fragments stay inside their parentheses."""

import pytest
from psycopg import errors, sql

from support.ledger import LOG, define, value

AWKWARD = ['a"; SELECT 1/0; --', "b'); /* %s %1$s \\", "c, d.e $$ {f}\n*/"]


@pytest.mark.parametrize("text", AWKWARD)
@pytest.mark.parametrize("keep_undo", [0, 2])
def test_names_and_values(db, text, keep_undo):
    def name(*prefixes):
        return sql.Identifier(*(prefix + text for prefix in prefixes)).as_string(db)

    def literal(string):
        return sql.quote(string, db)

    log, other, target = name("s", "l"), name("s", "o"), name("s", "h")
    key, at, tracked, added, kind = name("k"), name("t"), name("v"), name("n"), name("s", "d")
    roles = ["valid_from", "valid_to", "is_deleted", "is_current", "scd_id", "updated_at", "source"]
    rows = f"SELECT {key}, {tracked} FROM {target} ORDER BY {name('valid_from')}"
    db.execute(f"CREATE SCHEMA {name('s')}; CREATE DOMAIN {kind} AS text")
    db.execute(f"SET search_path = {name('s')}")
    db.execute(f"CREATE TABLE {log} ({key} text, {at} date, {tracked} {kind})")
    db.execute(f"CREATE TABLE {other} (LIKE {log})")
    db.execute(
        "SELECT scd2.define(%s, source => %s, key => %s, updated_at => %s, order_by => %s,"
        " check_cols => %s, deleted_when => %s, hard_deletes => 'new_record', keep_undo => %s,"
        " column_names => jsonb_object(%s::text[], %s::text[]))",
        [
            target,
            f"{log}, {other}",
            key,
            at,
            f"{tracked} DESC",
            tracked,
            f"{tracked} IS NULL",
            keep_undo,
            roles,
            [role + text for role in roles],
        ],
    )

    def append(day, content):
        db.execute(f"INSERT INTO {log} VALUES ({literal(text)}, '{day}', {literal(content)})")

    append("2025-01-01", text)
    append("2025-03-01", text)
    db.execute(f"CALL scd2.backfill({literal(target)})")
    # A late row makes the run look for this key's later ones.
    append("2025-02-01", "late")
    db.execute(f"ALTER TABLE {log} ADD {added} int")
    db.execute(
        "CALL scd2.merge(%s, '2025-02-01', '2025-02-02', prune => true, key_filter => %s)",
        [target, f"{key} = {literal(text)} -- the one"],
    )
    assert db.execute(rows).fetchall() == [(text, text), (text, "late"), (text, text)]
    assert value(db, "SELECT count(*) FROM scd2.verify(%s, true)", target) == 0
    assert (
        value(db, "SELECT status FROM scd2.audit(%s, checks => '{SELECT 1}')", target) == "failed"
    )

    db.execute("SELECT scd2.create_views(%s)", [target])
    db.execute("CALL scd2.repair(%s)", [target])
    if keep_undo:
        db.execute("CALL scd2.undo(%s)", [target])
    for view in (name("h")[:-1] + '_current"', name("h")[:-1] + '_as_of"(now())'):
        assert db.execute(f"SELECT {tracked} FROM {view}").fetchall() == [(text,)]
    db.execute(f"DROP TABLE {target} CASCADE")


@pytest.mark.parametrize(
    "fragment",
    [
        "id = 1) OR (true",
        "true; DELETE FROM log",
        "true /*",
        "true UNION SELECT true",
        "true FROM log",
        "true, true",
        "'",
        "",
        "EXISTS (SELECT FROM log FOR UPDATE)",
    ],
)
def test_a_fragment_is_one_expression(db, fragment):
    db.execute(LOG)
    define(db, "bulk")
    for call in [
        "CALL scd2.merge('history', key_filter => %s)",
        "SELECT scd2.define('h', 'log', key => 'id', updated_at => 'at', deleted_when => %s)",
        "SELECT scd2.chain(NULL::log, 'id', %s)",
    ]:
        with pytest.raises(errors.SyntaxError):
            db.execute(call, [fragment])


def test_a_query_is_one_that_reads(db):
    db.execute(LOG)
    define(db, "bulk")
    for query in [
        "TABLE log) a, (TABLE log",
        "TABLE log; DELETE FROM log",
        "DELETE FROM log RETURNING *",
        "WITH gone AS (DELETE FROM log RETURNING *) TABLE gone",
        "SELECT * INTO copied FROM log",
        "SELECT * FROM log FOR SHARE",
    ]:
        for call in [
            "SELECT scd2.define('h', source_query => %s, key => 'id', updated_at => 'at')",
            "SELECT scd2.audit('history', range_end => '2025-01-02', checks => ARRAY[%s])",
        ]:
            with pytest.raises((errors.SyntaxError, errors.FeatureNotSupported)):
                db.execute(call, [query])


def test_a_subquery_names_only_the_columns_that_it_takes_from_the_source(db):
    """check_cols => '*' leaves out those of deleted_when. Here that is "gone", and not "v"."""
    db.execute(
        "CREATE TABLE log (v, gone, id, at) AS"
        " VALUES ('a', 1, 1, date '2025-01-01'), ('b', 1, 1, '2025-01-02'),"
        " ('b', 2, 1, '2025-01-03');"
        "CREATE TABLE codes AS SELECT 9 AS code"
    )
    versions = db.execute(
        "SELECT (version).v FROM scd2.chain(NULL::log, 'id', 'at', check_cols => '*',"
        " deleted_when => 'EXISTS (SELECT FROM codes WHERE code = gone)')"
    )
    assert versions.fetchall() == [("a",), ("b",)]


@pytest.mark.parametrize("statement", ["ALTER TABLE history ADD n text", "TRUNCATE history"])
def test_stored_sql_cannot_alter_the_target_under_the_run(db, statement):
    db.execute(LOG)
    db.execute(
        f"""CREATE FUNCTION meddle() RETURNS boolean LANGUAGE plpgsql
                AS 'BEGIN {statement}; RETURN true; END';
            CREATE VIEW meddling AS SELECT * FROM log WHERE (SELECT meddle())"""
    )
    define(db, "bulk")
    db.execute("CALL scd2.merge('history', range_end => '2025-01-03')")
    db.execute("SELECT scd2.set_option('history', 'source', 'meddling')")
    for call in [
        "CALL scd2.merge('history', '2025-01-01', '2025-01-05')",
        "SELECT scd2.diff(NULL::history, '2025-01-01', '2025-01-05')",
    ]:
        with pytest.raises(errors.ObjectInUse):
            db.execute(call)

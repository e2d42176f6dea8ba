"""An error says all that it has to say, and shows no generated SQL."""

import psycopg
import pytest


def error_of(connection, statement):
    with pytest.raises(psycopg.Error) as caught:
        connection.execute(statement)
    error = caught.value.diag
    assert "SELECT" not in error.context.replace('"SELECT scd2_engine.', ""), statement
    assert len(error.context) < 1000, statement
    return error


def test_a_refusal_of_any_call_has_a_short_context(ada):
    ada.execute("INSERT INTO log VALUES (1, 'other', '2025-03-03')")
    for call in [
        "CALL scd2.merge('h')",
        "CALL scd2.backfill('h')",
        "SELECT scd2.apply('h')",
        "SELECT scd2.diff(NULL::h)",
        "SELECT scd2.snapshot_range(NULL::h)",
        "SELECT scd2.verify('h', against_source => true)",
    ]:
        error = error_of(ada, call)
        assert error.sqlstate == "21000"
        assert error.message_primary.startswith("source rows tie for key (id)=(1)")
        assert error.message_detail == 'They differ in column "v".'
        assert error.message_hint.startswith("Set order_by")
        assert error.table_name is None

    ada.execute("INSERT INTO log VALUES (2, 'untimed', NULL)")
    assert error_of(ada, "SELECT scd2.batches('h')").sqlstate == "22004"
    define = """
        SELECT scd2.define('g', source_query => 'TABLE nothing', key => 'id', updated_at => 'at')"""
    assert error_of(ada, define).sqlstate == "42P01"


def test_an_error_gains_no_empty_detail_or_hint(ada):
    error = error_of(ada, "CALL scd2.merge('h', key_filter => '1 / (id - 1) = 0')")
    assert (error.sqlstate, error.message_detail, error.message_hint) == ("22012", None, None)


def test_an_error_of_a_constraint_keeps_its_fields(ada):
    ada.execute("ALTER TABLE h ADD CONSTRAINT no_c CHECK (v <> 'c'), ALTER v SET NOT NULL")
    error = error_of(ada, "CALL scd2.merge('h')")
    assert (error.sqlstate, error.schema_name, error.table_name) == ("23514", "ada", "h")
    assert error.constraint_name == "no_c"
    assert error.message_detail.startswith("Failing row contains")

    ada.execute("UPDATE log SET v = NULL WHERE v = 'c'")
    error = error_of(ada, "CALL scd2.merge('h')")
    assert (error.sqlstate, error.table_name, error.column_name) == ("23502", "h", "v")


def test_a_timeout_stays_one(ada):
    ada.execute("SET statement_timeout = '1s'")
    error = error_of(ada, "CALL scd2.merge('h', key_filter => 'pg_sleep(60) IS NULL')")
    assert error.sqlstate == "57014"


def test_the_refusal_of_an_empty_period_has_a_short_context(ada):
    ada.execute("""
        CREATE TABLE periods AS
        SELECT 1 AS id, 'a' AS v, date '2025-03-01' AS since, NULL::date AS till;
        SELECT scd2.define('p', source => 'periods', key => 'id', strategy => 'periods',
                           updated_at => 'since', valid_until => 'till', prune => false);
        CALL scd2.merge('p');
        UPDATE periods SET till = since""")
    assert "period" in error_of(ada, "CALL scd2.merge('p')").message_primary


def test_a_foreign_key_between_two_collations_names_the_version(ada):
    ada.execute("""
        CREATE TABLE letters (v text COLLATE "C" PRIMARY KEY);
        INSERT INTO letters VALUES ('a'), ('b');
        ALTER TABLE h ALTER v TYPE text COLLATE "POSIX", ADD FOREIGN KEY (v) REFERENCES letters""")
    error = error_of(ada, "CALL scd2.merge('h')")
    assert error.message_primary.startswith("cannot insert the version of key (id)=(1)")

    ada.execute("""
        DELETE FROM log WHERE v IN ('b', 'c');
        ALTER TABLE h ADD UNIQUE (v);
        CREATE TABLE facts (v text COLLATE "C" REFERENCES h (v));
        INSERT INTO facts VALUES ('b')""")
    error = error_of(ada, "CALL scd2.merge('h', full_refresh => true, force => true)")
    assert error.message_primary.startswith("cannot delete the version of key (id)=(1)")

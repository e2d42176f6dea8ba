"""The short cuts that only large or long inputs reach give what a plain query gives."""

import psycopg
import pytest

pytestmark = pytest.mark.both_editions


def rows(db: psycopg.Connection, query: str) -> list[tuple]:
    return db.execute(query).fetchall()


def test_long_periods_that_overlap(db):
    db.execute("""
        CREATE TABLE s AS
        SELECT n % 2 AS id, n AS v, n % 5 AS priority, date '2025-01-01' + n AS at,
               date '2025-01-02' + n + n * n % 97 AS ends
        FROM generate_series(1, 150) n;
        SELECT scd2.define('h', source => 's', key => 'id', updated_at => 'at', check_cols => 'v',
                           strategy => 'periods', valid_until => 'ends', order_by => 'priority');
        CALL scd2.merge('h')""")
    days = "(SELECT date '2025-01-01' + n AS day FROM generate_series(0, 260) n) days"
    stored = f"""SELECT id, day, v FROM h JOIN {days} ON daterange(valid_from, valid_to) @> day
                 ORDER BY id, day"""
    assert rows(db, stored) == rows(
        db,
        f"""SELECT DISTINCT ON (id, day) id, day, v FROM s JOIN {days} ON daterange(at, ends) @> day
            ORDER BY id, day, priority DESC, at DESC""",
    )

    # Two long periods that tie matter only where no other hides them.
    db.execute("""
        INSERT INTO s SELECT 0, v, -1, '2025-02-01', '2025-04-01' FROM generate_series(1, 2) v;
        CALL scd2.merge('h');
        UPDATE s SET priority = 9 WHERE priority = -1""")
    with pytest.raises(psycopg.errors.CardinalityViolation, match="at 2025-02-01"):
        db.execute("CALL scd2.merge('h')")


def test_a_large_log_whose_rows_mostly_lose(db):
    db.execute("""
        CREATE TABLE s AS
        SELECT nullif(n % 7, 0) AS id, n AS v, timestamp '2025-01-01' + n * interval '1 min' AS at
        FROM generate_series(0, 20159) n;
        SELECT scd2.define('h', source => 's', key => 'id', updated_at => 'at', grain => 'day');
        INSERT INTO s SELECT id, -1, at FROM s WHERE v IN (100, 1439)""")
    with pytest.raises(psycopg.errors.CardinalityViolation, match="at 2025-01-01 23:59"):
        db.execute("CALL scd2.merge('h')")

    db.execute("DELETE FROM s WHERE v = 1439; CALL scd2.merge('h')")
    assert rows(db, "SELECT id, at, v FROM h ORDER BY id, at") == rows(
        db,
        """SELECT DISTINCT ON (id, at::date) id, at, v FROM s ORDER BY id, at::date, at DESC""",
    )


def test_versions_long_before_the_range_are_overwritten_and_mended(db):
    db.execute("""
        CREATE TABLE s AS
        SELECT 1 AS id, n AS v, 'old' AS mail, date '2020-01-01' AS born,
               date '2025-01-01' + n AS at
        FROM generate_series(0, 4) n;
        SELECT scd2.define('h', source => 's', key => 'id', updated_at => 'at', check_cols => 'v',
                           overwrite_cols => 'mail', first_valid_from => 'born',
                           column_names => '{"version_number": "number"}');
        CALL scd2.merge('h');
        UPDATE h SET valid_from = '2021-01-01' WHERE v = 0;
        UPDATE h SET number = 7 WHERE v = 1;
        UPDATE h SET valid_to = valid_to + 1 WHERE v = 2;
        INSERT INTO s VALUES (1, 5, 'new', '2020-01-01', '2025-01-06');
        CALL scd2.merge('h', '2025-01-06', '2025-01-07')""")
    assert rows(db, "SELECT mail, number, valid_from, valid_to FROM h ORDER BY v") == rows(
        db,
        """SELECT 'new', v + 1, CASE v WHEN 0 THEN born ELSE at END, lead(at) OVER (ORDER BY v)
           FROM s ORDER BY v""",
    )

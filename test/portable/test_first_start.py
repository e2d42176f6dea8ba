"""first_valid_from beside expired time."""

import pytest

pytestmark = pytest.mark.both_editions

DEFINE = """CREATE TABLE log (id int, v text, at date);
            SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at',
                               deleted_when => 'v IS NULL',
                               first_valid_from => $$date '1900-01-01'$$)"""
SHOWN = """SELECT string_agg(format('%s[%s,%s)', v, valid_from, valid_to), ' ' ORDER BY valid_from)
           FROM h"""


def test_a_late_row_takes_over_a_start_in_expired_time(db):
    db.execute(DEFINE)
    db.execute("INSERT INTO log VALUES (1, 'a', '2021-06-01'); CALL scd2.merge('h')")
    db.execute("CALL scd2.expire('h', '2021-01-01')")
    db.execute("INSERT INTO log VALUES (1, 'z', '2021-03-01'); CALL scd2.merge('h', '2021-01-01')")
    assert db.execute(SHOWN).fetchone() == ("z[1900-01-01,2021-06-01) a[2021-06-01,)",)


def test_a_version_that_follows_expired_ones_is_not_the_first(db):
    db.execute(DEFINE)
    db.execute("""INSERT INTO log VALUES (1, 'a', '2020-01-01'), (1, NULL, '2020-02-01'),
                                         (1, 'b', '2022-01-01')""")
    db.execute("CALL scd2.merge('h'); CALL scd2.expire('h', '2021-01-01'); CALL scd2.merge('h')")
    assert db.execute(SHOWN).fetchone() == ("b[2022-01-01,)",)

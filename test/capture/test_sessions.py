"""What a writer's session sets, and a source that goes, do not spoil what waits."""

import os
import shutil

import pytest

from support import Cluster, run
from support.editions import install

pytestmark = pytest.mark.both_editions

DEFINE = "SELECT scd2.define('h', source => 't', strategy => 'capture')"


def history(db, columns):
    return db.execute(f"SELECT {columns} FROM h ORDER BY valid_from").fetchall()


@pytest.fixture
def with_yen(edition, monkeypatch):
    """A session on a server that has a locale whose money has another sign, and no cents."""
    if not shutil.which("localedef") or not os.path.exists("/usr/share/i18n/locales/ja_JP"):
        pytest.skip("needs localedef and the sources of locales")
    with Cluster() as server:
        server.initdb()
        locales = server.directory / "locales"
        locales.mkdir()
        run("localedef", "-i", "ja_JP", "-f", "UTF-8", locales / "yen")
        monkeypatch.setenv("LOCPATH", f"{locales}:/usr/lib/locale")
        server.start()
        with server.connect() as db:
            install(db, edition)
            yield db


def test_money(with_yen):
    db = with_yen
    db.execute("""CREATE TYPE fee AS (amount money); CREATE TABLE t (id int PRIMARY KEY, m money);
                  SET lc_monetary = yen; INSERT INTO t VALUES (1, '100')""")
    db.execute(DEFINE)
    db.execute("UPDATE t SET m = '200'")
    db.execute("SET lc_monetary = 'C'; UPDATE t SET m = '3.00'")
    db.execute("SET lc_monetary = yen; CALL scd2.merge('h')")
    db.execute("ALTER TABLE t ADD fees fee[]; UPDATE t SET fees = '{(400)}'")
    db.execute("TRUNCATE t; INSERT INTO t VALUES (1, '500')")
    db.execute("CALL scd2.merge('h')")
    db.execute("UPDATE t SET m = '600'")
    db.execute("SET lc_monetary = 'C'; CALL scd2.merge('h')")
    assert history(db, "m::text, (fees[1]).amount::text") == [
        ("$1.00", None),
        ("$2.00", None),
        ("$3.00", None),
        ("$3.00", "$4.00"),
        ("$5.00", None),
        ("$6.00", None),
    ]


def test_names_of_objects_and_xml(db):
    db.execute("""CREATE SCHEMA mine; CREATE TABLE mine.thing ();
                  CREATE TABLE t (id int PRIMARY KEY, names regclass[], x xml)""")
    db.execute(DEFINE)
    db.execute("SET search_path = mine, public; INSERT INTO t VALUES (1, '{thing}', 'a<b/>')")
    db.execute("RESET search_path; SET xmloption = document; CALL scd2.merge('h')")
    assert history(db, "names::text, x::text") == [("{mine.thing}", "a<b/>")]


@pytest.mark.parametrize("setting", ["TimeZone = 'Asia/Tokyo'", "bytea_output = escape"])
def test_a_trigger_that_writes_again_under_its_own_settings(db, setting):
    db.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, v text,
                        at timestamptz DEFAULT now(), b bytea DEFAULT 'b');
        CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql SET {setting} AS $$
        BEGIN UPDATE t SET v = 'second'; RETURN NULL; END $$;
        CREATE TRIGGER again AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION again()""")
    db.execute(DEFINE)
    db.execute("INSERT INTO t VALUES (1, 'first')")
    db.execute("CALL scd2.merge('h')")
    assert history(db, "v") == [("second",)]


@pytest.mark.parametrize("has_merged", [False, True])
def test_forget_merges_what_waits_for_a_dropped_source(db, has_merged):
    db.execute("CREATE SCHEMA app; CREATE TABLE app.t (id int PRIMARY KEY, v text)")
    db.execute("INSERT INTO app.t VALUES (1, 'a')")
    db.execute("SELECT scd2.define('h', source => 'app.t', strategy => 'capture')")
    if has_merged:
        db.execute("CALL scd2.merge('h')")
    db.execute("UPDATE app.t SET v = 'b'")
    db.execute("ALTER TABLE app.t RENAME id TO code; ALTER TABLE app.t ADD n int")
    db.execute("UPDATE app.t SET v = 'c', n = 7")
    db.execute("DROP SCHEMA app CASCADE")
    db.execute("SELECT scd2.forget('h')")
    assert history(db, "id, v, n, valid_to IS NULL") == [
        (1, "a", None, False),
        (1, "b", None, False),
        (1, "c", "7", True),
    ]
    assert not db.execute("SELECT FROM pg_class WHERE relname LIKE 'h\\_\\_queue%'").fetchall()


def test_force_keeps_the_values_that_still_fit(db):
    db.execute("CREATE TYPE mood AS ENUM ('low')")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, code char(3), m mood)")
    db.execute(DEFINE)
    db.execute("INSERT INTO t VALUES (1, 'abc', 'low')")
    db.execute("ALTER TYPE mood RENAME VALUE 'low' TO 'down'")
    db.execute("CALL scd2.merge('h', force => true)")
    assert history(db, "code, m") == [("abc", None), ("abc", "down")]

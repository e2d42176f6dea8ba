"""A released version never changes, and its users can upgrade with their histories."""

import hashlib
import json
import re
import shutil

import pytest

from support import ROOT, Cluster, Installation

RELEASES = ROOT / "test/releases"
CURRENT = re.search(r"default_version = '(.+)'", (ROOT / "scd2.control").read_text())[1]
CHECKSUMS = {
    name: checksum
    for checksum, name in map(str.split, (RELEASES / "SHA256SUMS").read_text().splitlines())
}
RELEASED = [name.removeprefix("scd2--").removesuffix(".sql") for name in CHECKSUMS]

STORE = """
    CREATE TABLE log AS
    SELECT nullif(n % 7, 0) AS id, n AS value,
           timestamptz '2025-01-01 00:00+00' + n * interval '1 hour' AS at
    FROM generate_series(0, 24 * 20 - 1) n;
    CREATE TABLE state AS SELECT n AS id, 'old' AS value FROM generate_series(1, 10) n;

    SELECT scd2.define('log_history', source => 'log', key => 'id', updated_at => 'at',
                       grain => 'day');
    SELECT scd2.define('state_history', source => 'state', key => 'id', strategy => 'check');
    SELECT scd2.apply('log_history');
    SELECT scd2.apply('state_history', as_of => '2025-01-01');
"""

MERGE_ON = """
    INSERT INTO log SELECT id, -value, at + interval '20 days' FROM log;
    UPDATE state SET value = 'new' WHERE id = 3;
    SELECT scd2.apply('log_history');
    SELECT scd2.apply('state_history', as_of => '2025-01-02');
"""

# What is stored beside the histories, in columns that every release has.
BOOKKEEPING = """
    SELECT target::text, strategy::text, covered::text, high_water::text FROM scd2.status
    UNION ALL
    SELECT target::text, run_id::text, range::text, inserted::text FROM scd2.runs
    ORDER BY 1, 2
"""

REBUILT_LOG_HISTORY = """
    SELECT id, value, at, lead(at) OVER (PARTITION BY id ORDER BY at)
    FROM (SELECT DISTINCT ON (id, at::date) * FROM log ORDER BY id, at::date, at DESC) winners
    ORDER BY id, at
"""

EXTENSION_OBJECTS = """
    SELECT pg_describe_object(d.classid, d.objid, 0),
           obj_description(d.objid, d.classid::regclass::name),
           pg_get_functiondef(p.oid), p.proacl::text, pg_get_viewdef(c.oid), c.relacl::text,
           ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attname)
    FROM pg_depend d
    JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'scd2' AND d.deptype = 'e'
    LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid) AND p.prokind <> 'a'
    LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (d.classid, d.objid)
    ORDER BY 1
"""


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_released_scripts_are_unchanged():
    assert {path.name: sha256(path) for path in RELEASES.glob("*.sql")} == CHECKSUMS

    built = Installation.current().path("sharedir") / f"extension/scd2--{CURRENT}.sql"
    assert CURRENT not in RELEASED or sha256(built) == CHECKSUMS[built.name], (
        f"{CURRENT} is released: src/sql can change only in a new version (see docs/releasing.md)"
    )


def test_meta_json_names_the_current_version():
    meta = json.loads((ROOT / "META.json").read_text())
    assert meta["version"] == meta["provides"]["scd2"]["version"] == CURRENT


@pytest.mark.parametrize("version", sorted({*RELEASED, CURRENT}))
def test_histories_outlive_an_upgrade(version):
    with Installation.private() as postgres, Cluster(postgres) as cluster:
        scripts = postgres.path("sharedir") / "extension"
        if version != CURRENT:
            shutil.copy(RELEASES / f"scd2--{version}.sql", scripts)
        # An empty next version, so that the current one goes through a real update too.
        (scripts / f"scd2--{CURRENT}--next.sql").touch()
        for script in scripts.glob("scd2--*.sql"):
            script.chmod(0o644)

        cluster.initdb()
        cluster.start()
        with cluster.connect() as db:
            db.execute(f"CREATE EXTENSION scd2 VERSION '{version}'")
            db.execute(STORE)
            before = db.execute(BOOKKEEPING).fetchall()
            db.execute("ALTER EXTENSION scd2 UPDATE TO 'next'")

        with cluster.connect() as db, cluster.connect("template1") as fresh:
            fresh.execute("CREATE EXTENSION scd2")
            objects = fresh.execute(EXTENSION_OBJECTS).fetchall()
            assert db.execute(EXTENSION_OBJECTS).fetchall() == objects
            assert db.execute(BOOKKEEPING).fetchall() == before

            db.execute(MERGE_ON)
            history = "SELECT id, value, valid_from, valid_to FROM log_history ORDER BY id, at"
            assert db.execute(history).fetchall() == db.execute(REBUILT_LOG_HISTORY).fetchall()
            changed = """
                SELECT value, valid_from::date::text, valid_to::date::text
                FROM state_history WHERE id = 3 ORDER BY valid_from
            """
            assert db.execute(changed).fetchall() == [
                ("old", "2025-01-01", "2025-01-02"),
                ("new", "2025-01-02", None),
            ]

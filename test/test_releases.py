"""A released script never changes, and an update arrives at what a fresh installation has."""

import hashlib
import json
import re

import pytest

from support import ROOT, Cluster, Installation, portable_script, run
from support.releases import CURRENT, EARLIER, RELEASED, RELEASES

# What pg_dump writes that differs between any two databases.
INCIDENTAL = re.compile(
    r"--|\\(un)?restrict|SELECT pg_catalog\.binary_upgrade_(set_next|create_empty)"
    r"|SET relfrozenxid|WHERE oid = '\d+';"
)
DUMPED_TABLES = """
SELECT name::regclass::text, condition
FROM pg_extension, unnest(extconfig, extcondition) c (name, condition)
WHERE extname = 'scd2' ORDER BY 1
"""


def test_released_scripts_are_unchanged():
    recorded = dict(
        reversed(line.split()) for line in (RELEASES / "SHA256SUMS").read_text().splitlines()
    )
    pinned = (ROOT / "src/sql/updates").glob("scd2--*.sql")
    names = [path.name for path in RELEASES.glob("*.sql")]
    names += [f"../../src/sql/updates/{path.name}" for path in pinned]
    found = {name: hashlib.sha256((RELEASES / name).read_bytes()).hexdigest() for name in names}
    assert found == recorded
    assert {f"scd2--{version}.sql" for version in RELEASED} <= found.keys()

    if CURRENT in RELEASED:
        cure = f"{CURRENT} is released: its SQL changes only in a new version (docs/releasing.md)"
        built = Installation.current().path("sharedir") / f"extension/scd2--{CURRENT}.sql"
        assert built.read_text() == (RELEASES / built.name).read_text(), cure
        assert portable_script() == (RELEASES / f"scd2-portable--{CURRENT}.sql").read_text(), cure


def test_meta_json_and_the_library_name_the_current_version():
    header = (ROOT / "src/base/release.h").read_text()
    assert f'SCD2_VERSION "{CURRENT}"' in header
    assert f"scd2_worker_main_{CURRENT.replace('.', '_')}\n" in header
    meta = json.loads((ROOT / "META.json").read_text())
    assert meta["version"] == meta["provides"]["scd2"]["version"] == CURRENT


def extension_objects(cluster, dbname):
    """Only a dump for pg_upgrade has an extension's objects, with comments and privileges."""
    dump = cluster.run("pg_dump", "--binary-upgrade", "--schema-only", dbname)
    with cluster.connect(dbname) as db:
        dumped_tables = [str(row) for row in db.execute(DUMPED_TABLES)]
    return [line for line in dump.splitlines() if not INCIDENTAL.match(line)] + dumped_tables


@pytest.mark.parametrize("version", EARLIER)
def test_an_update_gives_the_objects_of_a_fresh_installation(version, tmp_path):
    with Installation.private() as postgres, Cluster(postgres) as cluster:
        script = postgres.path("sharedir") / f"extension/scd2--{version}.sql"
        # Today's library lacks these functions of that release. None is called here.
        text = (RELEASES / script.name).read_text()
        script.write_text(re.sub(r"'scd2_(repair|row_image|undo)'", "'scd2_forget'", text))
        script.chmod(0o644)
        cluster.initdb()
        cluster.start()

        for dbname, statements in {
            "fresh": "CREATE EXTENSION scd2",
            "updated": f"CREATE EXTENSION scd2 VERSION '{version}'; ALTER EXTENSION scd2 UPDATE",
        }.items():
            cluster.run("createdb", dbname)
            with cluster.connect(dbname) as db:
                # These must not reach the extension's tables, whichever script makes them.
                db.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO pg_monitor")
                db.execute(statements)
            lines = extension_objects(cluster, dbname)
            assert any(line.startswith("CREATE VIEW scd2.status ") for line in lines)
            (tmp_path / dbname).write_text("".join(f"{line}\n" for line in lines if line))

    # A difference means that src/sql/updates lacks a change that was made in src/sql.
    run("diff", "-u", "updated", "fresh", cwd=tmp_path)

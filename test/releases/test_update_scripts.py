"""How update scripts are joined, how they replace a routine, and how a release pins them."""

import shutil

import pytest
from psycopg import errors

from support import ROOT, Cluster, Installation, run
from support.ledger import value
from support.releases import CURRENT

PRIVILEGES = """
SELECT proowner::regrole::text, ARRAY(SELECT unnest(proacl)::text ORDER BY 1)
FROM pg_proc WHERE oid = %s::regproc
"""
UPDATE_LIST = """
src/sql/updates/header.sql
src/sql/updates/set_aside.sql
src/sql/extension/routines.list
src/sql/updates/hand_over.sql
"""


@pytest.fixture
def tree(tmp_path):
    """A copy of the sources at version 99, whose update only makes the routines anew."""
    for name in ("src", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*--*", "*.o"))
    for name in ("Makefile", "scd2.control", ".gitignore"):
        (tmp_path / name).write_text((ROOT / name).read_text().replace(CURRENT, "99"))
    (tmp_path / f"src/sql/updates/{CURRENT}--99").mkdir()
    (tmp_path / f"src/sql/updates/{CURRENT}--99/update.list").write_text(UPDATE_LIST)
    return tmp_path


def joined(tree):
    run("make", "-s", f"scd2--{CURRENT}--99.sql", "PG_CONFIG=false", cwd=tree)
    return (tree / f"scd2--{CURRENT}--99.sql").read_text()


def test_a_missing_file_leaves_no_script(tree):
    (tree / "src/sql/updates/hand_over.sql").unlink()
    with pytest.raises(RuntimeError, match=r"hand_over\.sql"):
        joined(tree)
    assert list(tree.glob("scd2--*")) == []


def test_routines_keep_their_privileges_and_their_users(tree):
    forget = tree / "src/sql/extension/calls/forget.sql"
    forget.write_text(forget.read_text().replace("regclass)", "regclass, more int DEFAULT 0)"))
    script = joined(tree)

    with Installation.private() as postgres, Cluster(postgres) as cluster:
        installed = postgres.path("sharedir") / f"extension/scd2--{CURRENT}--99.sql"
        installed.write_text(script)
        installed.chmod(0o644)
        cluster.initdb()
        cluster.start()
        with cluster.connect() as db:
            db.execute("""
                CREATE EXTENSION scd2;
                CREATE ROLE "Ann"; CREATE ROLE bo; CREATE ROLE cy; CREATE ROLE keeper;
                ALTER FUNCTION scd2.forget OWNER TO keeper;
                REVOKE ALL ON FUNCTION scd2.forget FROM PUBLIC;
                GRANT ALL ON FUNCTION scd2.forget TO "Ann" WITH GRANT OPTION;
                GRANT ALL ON FUNCTION scd2.forget TO bo;
                GRANT ALL ON PROCEDURE scd2.undo TO bo;
                ALTER DEFAULT PRIVILEGES GRANT ALL ON ROUTINES TO cy;
                CREATE PROCEDURE tidy(t regclass) BEGIN ATOMIC SELECT scd2.forget(t); END;
                CREATE FUNCTION scd2.mine() RETURNS text RETURN scd2.version()""")
            names = ("scd2.forget", "scd2.undo")
            before = [db.execute(PRIVILEGES, [name]).fetchall() for name in names]
            with pytest.raises(errors.DependentObjectsStillExist, match=r"tidy.* uses scd2.forget"):
                db.execute("ALTER EXTENSION scd2 UPDATE TO '99'")
            assert value(db, "SELECT scd2.mine()") == f"{CURRENT} (extension)"

            db.execute("DROP PROCEDURE tidy; ALTER EXTENSION scd2 UPDATE TO '99'")
            assert value(db, "SELECT scd2.mine()") == "99 (extension)"
            assert [db.execute(PRIVILEGES, [name]).fetchall() for name in names] == before
            assert value(db, "SELECT count(*) FROM pg_proc WHERE proname LIKE '% old'") == 0

            dump = cluster.run("pg_dump")
            assert 'scd2.forget(target regclass, more integer) TO "Ann" WITH GRANT OPTION;' in dump
            assert "scd2.undo(IN target regclass) TO bo;" in dump
            db.execute("REVOKE ALL ON ALL ROUTINES IN SCHEMA scd2 FROM bo; DROP ROLE bo")


def test_freeze_pins_the_scripts(tree):
    script = joined(tree)
    releases = tree / "test/releases"
    releases.mkdir(parents=True)
    run("git", "init", cwd=tree)
    run("git", "add", ".", cwd=tree)
    with pytest.raises(RuntimeError, match="not committed"):
        run("make", "freeze", cwd=tree)
    author = ["-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"]
    run("git", *author, "commit", "-m", "Release", cwd=tree)

    run("make", "freeze", cwd=tree)
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=releases, env={"LC_ALL": "C"})
    assert {"scd2--99.sql: OK", f"../../src/sql/updates/scd2--{CURRENT}--99.sql: OK"} <= {
        *checked.splitlines()
    }
    assert (releases / "COMMITS").read_text() == "99 " + run("git", "rev-parse", "HEAD", cwd=tree)
    assert (tree / f"src/sql/updates/scd2--{CURRENT}--99.sql").read_text() == script
    assert not (tree / f"src/sql/updates/{CURRENT}--99").exists()
    run("make", "--always-make", "portable", "scd2--99.sql", cwd=tree)
    assert (tree / "scd2-portable.sql").read_text() == (
        releases / "scd2-portable--99.sql"
    ).read_text()
    with pytest.raises(RuntimeError, match="already released"):
        run("make", "freeze", cwd=tree)

"""How update scripts are joined, how they replace a routine, and how a release pins them."""

import shutil

import pytest

from support import ROOT, Cluster, Installation, run
from support.ledger import value
from support.releases import CURRENT

PRIVILEGES = """
SELECT proowner::regrole::text, ARRAY(SELECT unnest(proacl)::text ORDER BY 1)
FROM pg_proc WHERE oid = %s::regproc
"""
KEPT = f"scd2.forget_{CURRENT.replace('.', '_')}"


@pytest.fixture
def tree(tmp_path):
    """A copy of the sources at version 99, whose update script has no part yet."""
    for name in ("src", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*--*", "*.o"))
    for name in ("Makefile", "scd2.control", ".gitignore"):
        (tmp_path / name).write_text((ROOT / name).read_text().replace(CURRENT, "99"))
    (tmp_path / f"src/sql/updates/{CURRENT}--99").mkdir()
    return tmp_path


def joined(tree, **parts):
    for name, text in parts.items():
        (tree / f"src/sql/updates/{CURRENT}--99/{name}.sql").write_text(text)
    run("make", "-s", f"scd2--{CURRENT}--99.sql", "PG_CONFIG=false", cwd=tree)
    return (tree / f"scd2--{CURRENT}--99.sql").read_text()


def test_parts_take_in_files(tree):
    (tree / "src/sql/routines/x.sql").write_text("CREATE VIEW v;\nCREATE TABLE t;\n  CREATE VIEW w")
    assert joined(tree, b="@replace routines/x.sql", a="@include routines/x.sql\nSELECT 1;") == (
        "CREATE VIEW v;\nCREATE TABLE t;\n  CREATE VIEW w\nSELECT 1;\n\n"
        "CREATE OR REPLACE VIEW v;\nCREATE TABLE t;\n  CREATE VIEW w\n"
    )


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("@include routines/none.sql", "cannot read src/sql/routines/none.sql"),
        ("@inclde routines/undo.sql", "expected @include"),
        ("@replace routines/undo.sql routines/merge.sql", "expected @include"),
    ],
)
def test_a_bad_line_leaves_no_script(tree, line, error):
    with pytest.raises(RuntimeError, match=f"a.sql:2: {error}"):
        joined(tree, a=f"SELECT 1;\n{line}\n")
    assert list(tree.glob("scd2--*")) == []


def test_a_superseded_routine_hands_on_its_privileges_and_stays_while_needed(tree):
    forget = tree / "src/sql/routines/forget.sql"
    forget.write_text(forget.read_text().replace("regclass)", "regclass, more int DEFAULT 0)"))
    script = joined(tree, a="@supersede routines/forget.sql\n@supersede routines/undo.sql\n")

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
                CREATE TABLE log (id int, at date);
                SELECT scd2.define('history', source => 'log', key => 'id', updated_at => 'at')""")
            names = ("scd2.forget", "scd2.undo")
            before = [db.execute(PRIVILEGES, [name]).fetchall() for name in names]
            warnings = []
            db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
            db.execute("ALTER EXTENSION scd2 UPDATE TO '99'")

            assert warnings == [f"the earlier form of scd2.forget is kept as {KEPT}"]
            assert [db.execute(PRIVILEGES, [name]).fetchall() for name in names] == before
            left = "SELECT count(*) FROM pg_proc WHERE proname ~ '^(undo|supersede)'"
            assert value(db, left) == 1

            dump = cluster.run("pg_dump")
            assert f"CREATE FUNCTION {KEPT}(" in dump
            assert 'scd2.forget(target regclass, more integer) TO "Ann" WITH GRANT OPTION;' in dump
            assert "scd2.undo(IN target regclass) TO bo;" in dump

            db.execute("CALL tidy('history')")
            assert value(db, "SELECT count(*) FROM scd2.definitions") == 0
            db.execute(f"DROP PROCEDURE tidy; DROP FUNCTION {KEPT}")
            db.execute("REVOKE ALL ON ALL ROUTINES IN SCHEMA scd2 FROM bo; DROP ROLE bo")


def test_freeze_pins_the_scripts(tree):
    script = joined(tree, a="@replace routines/undo.sql\n")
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
    with pytest.raises(RuntimeError, match="already released"):
        run("make", "freeze", cwd=tree)

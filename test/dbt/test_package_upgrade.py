"""A project of an earlier release goes on once the database is updated, and is told so before."""

from pathlib import Path

import pytest

from dbt_project import PACKAGE, Project, add_events, chains, column, value
from support import ROOT, Cluster, Installation, install, run
from support.releases import EARLIER, RELEASES

DEFAULTS = """SELECT target::text, strategy, check_cols, hard_deletes, time_zone,
                     max_delete_fraction, on_schema_change
              FROM scd2.definitions WHERE target::text <> 'mart.line' ORDER BY 1"""


def old_project(path, dsn):
    project = Project(path, dsn)
    # Today's define would refuse to let * leave out v, if this definition were new.
    project.history("h", check_cols="all", deleted_when="v = 'gone'", hard_deletes="new_record")
    project.history("far", valid_to_current="9999-12-31")
    project.snapshot("s", strategy="check", check_cols="all", updated_at="at")
    project.override_snapshots()
    state = "select * from {{ source('raw', 'state') }}"
    project.history("kept", state, strategy="check")
    project.history("cut", state, strategy="check", hard_deletes="invalidate")
    project.model("latest", "select v from {{ scd2.current_rows(ref('far')) }} h")
    project.model("earlier", "select v from {{ scd2.rows_as_of(ref('far'), '2025-01-02') }} h")
    tests = ["scd2.valid_history", "scd2.no_missing_ranges"]
    project.write_yaml("models/h.yml", {"models": [{"name": "h", "data_tests": tests}]})
    return project


def check_that_defaults_stay(project, db):
    """Under the defaults of a new target, each of these changes would have another outcome."""
    db.execute("INSERT INTO state SELECT id, 'x', '2025-01-03' FROM generate_series(2, 30) id")
    project.run("run", "-s", "kept", "cut")
    db.execute("DELETE FROM state WHERE id > 1")
    for table in ("log", "state"):
        db.execute(f"ALTER TABLE {table} ADD extra int")

    rows = [{"id": id, "v": "a", "at": "2025-01-01"} for id in range(30)]
    gone = {"id": 0, "v": "gone", "at": "2025-01-02"}
    markers = [{"is_deleted": False}, {"is_deleted": True}]
    runs = [{"given": rows}, {"given": [dict(rows[0], at="2025-01-02")]}]
    replays = {
        "h": {"given": [rows[0], gone], "expect": markers},
        "cut": {"runs": runs, "expect": [{"v": "a"}] * 30},
    }
    tests = [
        {
            "name": name,
            "data_tests": [{"scd2.expect_versions": {"name": f"{name}_", "arguments": a}}],
        }
        for name, a in replays.items()
    ]
    original = (project.path / "models/h.yml").read_text()
    project.write_yaml("models/h.yml", {"models": tests})
    outcome = project.run("build", "-s", "h", "far", "kept", "cut")
    assert outcome.nodes["h_"].status == outcome.nodes["cut_"].status == "pass"
    project.write("models/h.yml", original)

    assert value(db, "SELECT count(*) FROM mart.kept WHERE valid_to IS NULL") == 30
    assert value(db, "SELECT count(*) FROM mart.cut WHERE valid_to IS NULL") == 1
    widened = "SELECT attrelid::regclass::text FROM pg_attribute WHERE attname = 'extra'"
    assert [name for name in column(db, widened) if name.startswith("mart.")] == []
    for table in ("log", "state"):
        db.execute(f"ALTER TABLE {table} DROP extra")


@pytest.mark.long
@pytest.mark.parametrize("release", EARLIER)
def test_a_project_of_an_earlier_release(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Installation.released(release, "-O0") as postgres, Cluster(postgres) as server:
        server.initdb()
        server.start()
        project = old_project(tmp_path / "project", server.dsn())

        def build(package, v, day, *options, ok=True):
            link = project.path / "dbt_packages/scd2"
            link.unlink()
            link.symlink_to(package)
            with server.connect() as db:
                add_events(db, (1, v, day))
                db.execute("TRUNCATE state; INSERT INTO state TABLE log ORDER BY at DESC LIMIT 1")
            return project.run("build", "--no-partial-parse", *options, ok=ok)

        with server.connect() as db:
            db.execute("CREATE EXTENSION scd2")
            db.execute("CREATE TABLE log (id int, v text, at timestamptz)")
            db.execute("CREATE TABLE state (LIKE log)")
        old_package = Path(run(ROOT / "tools/release-tree", release).strip()) / "dbt"
        build(old_package, "a", 1, "--exclude", "earlier")

        server.stop()
        server.installation = Installation.current()
        server.start()
        errors = build(PACKAGE, "b", 2, ok=False).errors()
        assert set(errors) == {"h", "far", "s", "kept", "cut"}
        for error in errors.values():
            assert f"has {release}." in error and "ALTER EXTENSION scd2 UPDATE" in error

        with server.connect() as db:
            assert column(db, "SELECT v FROM mart.far") == ["a"]
            before = db.execute(DEFAULTS).fetchall()
            db.execute("ALTER EXTENSION scd2 UPDATE")
            db.execute("ALTER ROLE CURRENT_USER SET timezone = 'Pacific/Kiritimati'")
            project.model("line", "{{ scd2.timeline([ref('far')]) }}")
            build(PACKAGE, "c", 3, "--warn-error")
            assert column(db, "TABLE mart.latest UNION ALL TABLE mart.earlier") == ["c", "a"]
            check_that_defaults_stay(project, db)
            assert db.execute(DEFAULTS).fetchall() == before
            build(PACKAGE, "gone", 4, "--warn-error", "--full-refresh")
            assert chains(db, "line") == "1a[1,2) 1b[2,3) 1c[3,4) 1gone[4,)"
            assert column(db, "SELECT v FROM mart.s ORDER BY at") == ["a", "c", "gone"]


@pytest.mark.parametrize("edition", [None], indirect=True)
def test_an_older_portable_edition(project, psql):
    psql.execute((RELEASES / "scd2-portable--0.2.0.sql").read_text())
    project.history("h")
    add_events(psql, (1, "a", 1))
    error = project.run("run", ok=False).errors()["h"]
    assert "has 0.2.0." in error and "scd2-portable.sql" in error
    assert value(psql, "SELECT to_regclass('mart.h')") is None

    # This is how the package of that release defined such a model.
    psql.execute("""CREATE SCHEMA IF NOT EXISTS mart;
                    SELECT scd2.define('mart.h', source_query => 'TABLE log', key => 'id',
                                       updated_at => 'at', on_schema_change => 'ignore')""")
    install(psql, "portable")
    psql.execute("ALTER ROLE CURRENT_USER SET timezone = 'Asia/Tokyo'")
    project.run("run")
    assert chains(psql, "h") == "1a[1,)"
    kept = "SELECT time_zone, on_schema_change FROM scd2.definitions"
    assert psql.execute(kept).fetchall() == [("UTC", "ignore")]

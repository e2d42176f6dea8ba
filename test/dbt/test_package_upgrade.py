"""A project of an earlier release goes on once the database is updated, and is told so before."""

from pathlib import Path

import pytest

from dbt_project import PACKAGE, Project, add_events, chains, column, value
from support import ROOT, Cluster, Installation, install, run
from support.releases import EARLIER, RELEASES


def old_project(path, dsn):
    project = Project(path, dsn)
    # Today's define would warn of v, which * leaves out, if this definition were new.
    project.history("h", check_cols="all", deleted_when="v = 'gone'", hard_deletes="new_record")
    project.history("far", valid_to_current="9999-12-31")
    project.snapshot("s", strategy="check", check_cols="all", updated_at="at")
    project.override_snapshots()
    project.model("latest", "select v from {{ scd2.current_rows(ref('far')) }} h")
    project.model("earlier", "select v from {{ scd2.rows_as_of(ref('far'), '2025-01-02') }} h")
    tests = ["scd2.valid_history", "scd2.no_missing_ranges"]
    project.write_yaml("models/h.yml", {"models": [{"name": "h", "data_tests": tests}]})
    return project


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
        assert set(errors) == {"h", "far", "s"}
        for error in errors.values():
            assert f"has {release}." in error and "ALTER EXTENSION scd2 UPDATE" in error

        with server.connect() as db:
            assert column(db, "SELECT v FROM mart.far") == ["a"]
            db.execute("ALTER EXTENSION scd2 UPDATE")
            project.model("line", "{{ scd2.timeline([ref('far')]) }}")
            build(PACKAGE, "c", 3, "--warn-error")
            assert column(db, "TABLE mart.latest UNION ALL TABLE mart.earlier") == ["c", "a"]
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

    install(psql, "portable")
    project.run("run")
    assert chains(psql, "h") == "1a[1,)"

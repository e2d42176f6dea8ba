"""A project goes on while first the package, and then the server, leaves 0.1.0."""

import shutil
from pathlib import Path

import pytest

from dbt_project import PACKAGE, Project, add_events, chains, column
from support import ROOT, Cluster, Installation, run
from support.releases import RELEASES

pytestmark = pytest.mark.long


@pytest.fixture
def old_server():
    """Today's library under the SQL of 0.1.0."""
    with Installation.private() as postgres, Cluster(postgres) as cluster:
        script = postgres.path("sharedir") / "extension/scd2--0.1.0.sql"
        shutil.copyfile(RELEASES / script.name, script)
        script.chmod(0o644)
        cluster.initdb()
        cluster.start()
        yield cluster


def test_no_new_error_or_warning(old_server, tmp_path, monkeypatch):
    old_tree = run(ROOT / "tools/release-tree", "0.1.0").strip()
    if not old_tree:
        pytest.skip("the commit of 0.1.0 is missing")
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path / "project", old_server.dsn())
    # Today's define would warn of v, which * leaves out, if this definition were new.
    project.history("h", check_cols="all", deleted_when="v = 'gone'", hard_deletes="new_record")
    project.history("far", valid_to_current="9999-12-31")
    project.snapshot("s", strategy="check", check_cols="all", updated_at="at")
    project.override_snapshots()
    project.model("latest", "select v from {{ scd2.current_rows(ref('far')) }} h")
    project.model("earlier", "select v from {{ scd2.rows_as_of(ref('far'), '2025-01-02') }} h")
    tests = ["scd2.valid_history", "scd2.no_missing_ranges"]
    project.write_yaml("models/h.yml", {"models": [{"name": "h", "data_tests": tests}]})
    link = project.path / "dbt_packages/scd2"

    with old_server.connect() as db:
        db.execute("CREATE EXTENSION scd2 VERSION '0.1.0'")
        db.execute(
            "CREATE TABLE log (id int, v text, at timestamptz); CREATE TABLE state (LIKE log)"
        )

        def build(package, v, day, *options):
            link.unlink()
            link.symlink_to(package)
            add_events(db, (1, v, day))
            db.execute("TRUNCATE state; INSERT INTO state TABLE log ORDER BY at DESC LIMIT 1")
            project.run("build", "--no-partial-parse", *options)

        build(Path(old_tree) / "dbt", "a", 1, "--exclude", "earlier")
        build(PACKAGE, "b", 2, "--warn-error")
        assert column(db, "TABLE mart.latest UNION ALL TABLE mart.earlier") == ["b", "a"]

        project.history("newer", overwrite_cols=["v"])
        project.model("line", "{{ scd2.timeline([ref('far')]) }}")
        errors = project.run("run", "-s", "newer", "line", ok=False).errors()
        assert "overwrite_cols needs scd2 0.2.0" in errors["newer"]
        assert "ALTER EXTENSION scd2 UPDATE" in errors["line"]

        db.execute("ALTER EXTENSION scd2 UPDATE")
        build(PACKAGE, "c", 3, "--warn-error")
        build(PACKAGE, "gone", 4, "--warn-error", "--full-refresh")
        assert chains(db, "line") == "1a[1,2) 1b[2,3) 1c[3,4) 1gone[4,)"
        assert column(db, "SELECT v FROM mart.s ORDER BY at") == ["a", "b", "c", "gone"]

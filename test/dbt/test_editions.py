"""A database with neither edition, and one that moves from one to the other."""

from dbt_project import Project
from support import fresh_database


def test_without_either_edition(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with fresh_database(None) as dsn:
        project = Project(tmp_path / "project", dsn)
        project.history("h")
        project.snapshot("s", strategy="check", check_cols="all")
        project.override_snapshots()
        errors = project.run("build", ok=False).errors()
    for name in ("h", "s"):
        assert "CREATE EXTENSION scd2;" in errors[name]
        assert "make portable" in errors[name] and "scd2-portable.sql" in errors[name]

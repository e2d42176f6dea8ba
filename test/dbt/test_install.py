"""The two ways to install the package, and the example project."""

import shutil
import subprocess
from decimal import Decimal

import pytest
from psycopg.conninfo import conninfo_to_dict

from dbt_project import PACKAGE, add_events, chains, column, invoke

BUILT = shutil.ignore_patterns("dbt_packages", "logs", "target", "package-lock.yml")


@pytest.fixture
def example(tmp_path, role_dsn, psql, monkeypatch):
    example = shutil.copytree(PACKAGE, tmp_path / "dbt", ignore=BUILT) / "example"
    options = conninfo_to_dict(role_dsn)
    for variable, option in (("PGHOST", "host"), ("PGUSER", "user"), ("PGDATABASE", "dbname")):
        monkeypatch.setenv(variable, options[option])
    monkeypatch.chdir(example)
    invoke(example, "deps")
    return example


def test_example_project_before_it_is_built(example, psql):
    invoke(example, "docs", "generate", "--warn-error")
    assert column(psql, "SELECT tablename FROM pg_tables WHERE schemaname = 'scd2_example'") == []
    outcome = invoke(example, "build", "--empty", "--warn-error")
    assert outcome.nodes["order_totals"].status == "success"
    assert column(psql, "TABLE scd2_example.current_prices") == []


def test_example_project(example, psql):
    outcome = invoke(example, "build", "--warn-error")

    assert outcome.run_by_scd2() == {"price_history", "customer_history"}
    totals = column(psql, "SELECT total FROM scd2_example.order_totals ORDER BY order_id")
    assert totals == [Decimal(total) for total in ("8.00", "4.50", "12.60", "6.00")]
    prices = column(psql, "SELECT price::text FROM scd2_example.current_prices ORDER BY price")
    assert prices == ["4.20", "4.50", "6.80"]


def test_git_url_with_subdirectory(project, psql, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(PACKAGE, repository / "dbt", ignore=BUILT)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init", "add .", "commit --no-gpg-sign -m package", "tag v1"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)

    shutil.rmtree(project.path / "dbt_packages")
    package = {"git": repository.as_uri(), "subdirectory": "dbt", "revision": "v1"}
    project.write_yaml("packages.yml", {"packages": [package]})
    project.history("h")
    add_events(psql, (1, "a", 1))
    project.run("deps")
    project.run("run")
    assert chains(psql, "h") == "1a[1,)"

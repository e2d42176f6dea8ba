"""The two ways to install the package, and the example project."""

import shutil
import subprocess

import pytest

from dbt_project import BUILT, OVERRIDE, PACKAGE, add_events, chains, column, invoke

pytestmark = pytest.mark.both_editions


@pytest.mark.long
def test_example_project_before_it_is_built(example, psql):
    invoke(example, "docs", "generate", "--warn-error")
    assert column(psql, "SELECT tablename FROM pg_tables WHERE schemaname = 'scd2_example'") == []
    outcome = invoke(example, "build", "--empty", "--warn-error")
    assert outcome.nodes["order_totals"].status == "success"
    assert column(psql, "TABLE scd2_example.current_prices") == []


def test_example_project(example, psql):
    override = example / "macros/snapshot.sql"
    override.unlink()
    assert not invoke(
        example, "build", "-s", "+customer_history", "--exclude", "test_type:generic"
    ).run_by_scd2()
    psql.execute("SET search_path = scd2_example")
    ids = column(psql, "SELECT dbt_scd_id FROM customer_history")

    override.write_text(OVERRIDE)
    seed = example / "seeds/customers.csv"
    seed.write_text(seed.read_text().replace("standard,2025-01-10", "gold,2025-03-01"))
    outcome = invoke(example, "build", "--warn-error")
    assert outcome.run_by_scd2() == {"price_history", "dim_customer", "customer_history"}
    assert set(ids) < set(column(psql, "SELECT dbt_scd_id FROM customer_history"))

    orders = """SELECT concat_ws(' ', total, o.city, email, version)
                FROM order_totals o JOIN dim_customer USING (customer_key) ORDER BY order_id"""
    assert column(psql, orders) == [
        "8.00 Oslo ada@example.com 1",
        "4.50 Lima ben@example.com 1",
        "12.60 Bergen ada@example.com 2",
        "6.00 Lima ben@example.com 1",
    ]
    timeline = """SELECT concat_ws(' ', valid_from::date, city, tier) FROM customer_timeline
                  WHERE customer_id = 1 ORDER BY valid_from"""
    assert column(psql, timeline) == [
        "2024-11-01 Oslo",
        "2025-01-10 Oslo standard",
        "2025-02-01 Bergen standard",
        "2025-03-01 Bergen gold",
    ]
    prices = column(psql, "SELECT price::text FROM current_prices ORDER BY price")
    assert prices == ["4.20", "4.50", "6.80"]


@pytest.mark.long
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

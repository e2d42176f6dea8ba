"""The generic test with which users assert a history."""

from datetime import date

import pytest

from dbt_project import add_events, chains, column, value

pytestmark = pytest.mark.both_editions


def row(v, day):
    return {"id": 1, "v": v, "at": date(2025, 1, day)}


def version(v, start, end=None):
    return {"v": v, "valid_from": date(2025, 1, start), "valid_to": end and date(2025, 1, end)}


def declare(project, model, **tests):
    named = [{"scd2.expect_versions": {"name": n, "arguments": args}} for n, args in tests.items()]
    project.write_yaml(f"models/{model}.yml", {"models": [{"name": model, "data_tests": named}]})


def test_given_rows_and_expected_versions(project, psql):
    project.history("h", check_cols=["v"], lookback=7, time_zone="Asia/Tokyo")
    given = [row("a", 1), row("a", 2), row("it's", 5)]
    declare(
        project,
        "h",
        right={"given": given, "expect": [version("a", 1, 5), version("it's", 5)]},
        wrong={"given": given, "expect": [version("a", 1, 2), version("it's", 5)]},
        twice={"given": given, "expect": [{"v": "a"}, {"v": "a"}, {"v": "it's"}]},
        nothing={"given": given, "expect": []},
        late={
            "runs": [{"given": given}, {"given": [row("b", 3)]}],
            "expect": [version("a", 1, 3), version("b", 3, 5), version("it's", 5)],
        },
        misspelt={"given": given, "expect": [{"vv": "a"}]},
        misnamed={"runs": [{"given": given, "at": "2025-01-01"}], "expect": []},
    )
    project.history("c", "select id, v from {{ source('raw', 'state') }}", strategy="check",
                    updated_at=None, hard_deletes="invalidate")  # fmt: skip
    runs = [
        {"as_of": "2025-01-01", "given": [{"id": 1, "v": "a"}, {"id": 2, "v": "x"}]},
        {"as_of": "2025-01-04", "given": [{"id": 1, "v": "b"}]},
    ]
    expect = [version("a", 1, 4), version("b", 4), version("x", 1, 4)]
    declare(project, "c", state={"runs": runs, "expect": expect})
    add_events(psql, (7, "real", 1))
    outcome = project.run("build", ok=False)

    errors = outcome.errors()
    assert 'column "vv"' in errors["misspelt"] and "may have as_of" in errors["misnamed"]
    counted = ("right", "late", "state", "wrong", "twice", "nothing")
    assert [outcome.nodes[name].failures for name in counted] == [0, 0, 0, 2, 1, 2]
    assert 'h: missing version {"v": "a", "valid_to": "2025-01-02T00:00:00+09:00"' in outcome.log
    assert 'h: unexpected version {"v": "a", "valid_to": "2025-01-05T00:00:00+09:00"' in outcome.log
    assert chains(psql, "h") == "7real[1,)"
    assert value(psql, "SELECT count(*) FROM scd2.runs") == 2
    assert column(psql, "SELECT target::text FROM scd2.targets ORDER BY 1") == ["mart.c", "mart.h"]


@pytest.mark.long
def test_on_an_empty_build_and_a_snapshot_and_in_a_retry(project):
    project.override_snapshots()
    project.snapshot("s", strategy="timestamp", updated_at="at")
    arguments = {
        "runs": [{"given": [row("a", 1)]}, {"given": [row("b", 2)]}],
        "expect": [{"v": "a", "dbt_valid_to": "2025-01-02"}, {"v": "b"}],
    }
    tests = [{"scd2.expect_versions": {"name": "t", "arguments": arguments}}]
    project.write_yaml("snapshots/s.yml", {"snapshots": [{"name": "s", "data_tests": tests}]})
    assert "Let scd2 build it first" in project.run("test", ok=False).errors()["t"]
    project.run("snapshot", "--empty", "--target-path", "elsewhere")
    assert project.run("retry").nodes["t"].status == "pass"

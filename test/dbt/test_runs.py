"""What flags and vars make a run of materialized='scd2' do."""

import pytest

from dbt_project import add_events, chains, column, value

pytestmark = pytest.mark.both_editions


def test_catch_up_and_rerun_from_psql(project, psql):
    project.model("staged", "select * from {{ source('raw', 'log') }}", materialized="table")
    project.history("h", "select * from {{ ref('staged') }} where v not like 'it''s %' -- a remark")
    add_events(psql, (1, "a", 1), (1, "b", 3), (None, "n", 2))
    first = project.run("run").nodes["h"]
    assert first.adapter_response["rows_affected"] == 3
    assert chains(psql, "h") == "1a[1,3) 1b[3,) n[2,)"

    # dbt replaces the staged table with DROP ... CASCADE.
    add_events(psql, (1, "c", 5))
    second = project.run("run").nodes["h"]
    assert second.message == "SCD2 inserted 1, updated 1, deleted 0"
    assert second.adapter_response["rows_affected"] == 2

    psql.execute("INSERT INTO mart.staged VALUES (1, 'd', '2025-01-07')")
    psql.execute("CALL scd2.merge('mart.h')")
    assert chains(psql, "h") == "1a[1,3) 1b[3,5) 1c[5,7) 1d[7,) n[2,)"


def test_every_option_reaches_the_definition(project, psql, edition):
    psql.execute('ALTER TABLE log ADD "Seq" int, ADD gone boolean, ADD loaded timestamptz')
    shared = {
        "grain": "day",
        "time_zone": "Asia/Tokyo",
        "on_tie": "pick",
        "keep_undo": 2 if edition == "extension" else 0,
        "layout": "dbt",
    }
    shared |= {"strategy": "dumps", "deleted_when": "gone", "hard_deletes": "new_record"}
    shared |= {"max_delete_fraction": 0.25, "begin_at": "2024-01-01", "loaded_at": "loaded"}
    shared |= {
        "valid_to_current": "9999-12-31",
        "scd_id_key": "id || 'x'",
        "on_schema_change": "fail",
    }
    lists = {"unique_key": ["id", "v"], "order_by": ['"Seq" desc'], "ignore_cols": ["loaded"]}
    project.history("h", **shared, **lists, lookback=3, column_names={"is_current": "Now"})
    project.run("run")

    named = ", ".join(f"{name} => $${option}$$" for name, option in shared.items())
    psql.execute(f"""
        SELECT scd2.define('by_hand', source => 'log', key => 'id, v', updated_at => 'at', {named},
                           order_by => '"Seq" desc', ignore_cols => 'loaded', lookback => '3 days',
                           column_names => '{{"is_current": "Now"}}')""")
    by_dbt, by_hand = column(
        psql, "SELECT to_jsonb(d) - '{target,source,source_query}'::text[] FROM scd2.definitions d"
    )
    assert by_dbt == by_hand


def test_event_time_flags_reach_back_by_the_lookback(project, psql):
    project.history("default")
    project.history("none", lookback=0)
    project.history("hours", lookback="36 hours")
    project.history("tokyo", time_zone="Asia/Tokyo")
    project.history("begun", lookback=7, begin_at="2025-01-03")
    project.history("state", "select 1 as id, 'a' as v", strategy="check", updated_at=None)
    add_events(psql, *[(1, letter, day) for day, letter in enumerate("abcdef", start=1)])

    project.run("run", "--event-time-start", "2025-01-05", "--event-time-end", "2025-01-06")
    assert chains(psql, '"default"') == "1d[4,5) 1e[5,)"
    assert chains(psql, '"none"') == "1e[5,)"
    assert chains(psql, "hours") == chains(psql, "begun") == "1c[3,4) 1d[4,5) 1e[5,)"
    in_tokyo = "SELECT range = '[2025-01-04 +09,2025-01-06 +09)' FROM scd2.runs WHERE target = "
    assert value(psql, in_tokyo + "'mart.tokyo'::regclass")
    assert value(psql, "SELECT count(*) FROM mart.state") == 1


def test_a_run_is_exact_unless_the_model_gives_a_lookback(project, psql):
    project.history("exact")
    project.history("marked", lookback=1)
    project.history("pruned", prune=True)
    add_events(psql, (1, "a", 1), (1, "b", 4), (1, "c", 9))
    project.run("run")
    psql.execute("DELETE FROM log WHERE v = 'b'")
    add_events(psql, (2, "late", 2))
    project.run("run")
    assert chains(psql, "exact") == "1a[1,4) 1b[4,9) 1c[9,) 2late[2,)"
    assert chains(psql, "marked") == "1a[1,4) 1b[4,9) 1c[9,)"
    assert chains(psql, "pruned") == "1a[1,9) 1c[9,) 2late[2,)"


def test_prune_and_key_filter(project, psql):
    project.history("h")
    add_events(psql, (1, "a", 1), (1, "b", 4), (1, "c", 5), (2, "x", 5), (3, "z", 5))
    project.run("run")

    # The lookback finds the late row of the 4th, but does not prune that day.
    psql.execute("DELETE FROM log WHERE v IN ('b', 'c', 'x')")
    add_events(psql, (4, "late", 4))
    bounds = {"scd2_start": "2025-01-05", "scd2_end": "2025-01-06"}
    project.run("run", **bounds, scd2_prune="true", scd2_key_filter="id <> 2")
    assert chains(psql, "h") == "1a[1,4) 1b[4,) 2x[5,) 3z[5,) 4late[4,)"


def test_batches_commit_one_by_one_and_resume(project, psql):
    config = {"indexes": [{"columns": ["v"]}], "post_hook": "create table hooked ()"}
    project.history("h", loaded_at="at + interval '1 hour'", lookback=0, **config)
    add_events(psql, (1, "a", 1), (1, "b", 2), (1, "c", 3), (1, "tie", 3), (1, "d", 4))
    failed = project.run("run", ok=False, scd2_batch_size="day")
    assert "tie" in failed.errors()["h"]
    assert "batch 2 of 4" in failed.log and "batch 3 of 4" not in failed.log
    assert chains(psql, "h") == "1a[1,2) 1b[2,)"

    psql.execute("DELETE FROM log WHERE v = 'tie'")
    resumed = project.run("run", scd2_batch_size="1 day", scd2_only_missing=True)
    assert "batch 2 of 2" in resumed.log
    assert resumed.nodes["h"].message == "SCD2 inserted 2, updated 2, deleted 0"
    assert chains(psql, "h") == "1a[1,2) 1b[2,3) 1c[3,4) 1d[4,)"
    assert value(psql, "SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%mart.h %(v)'") == 1
    assert value(psql, "SELECT count(*) FROM hooked") == 0
    assert value(psql, "SELECT rows_read FROM scd2.apply('mart.h')") == 1


def test_full_refresh_is_guarded_and_keeps_the_table(project, psql):
    project.history("h")
    project.history("pinned", full_refresh=False)
    project.history("current", "select * from {{ source('raw', 'state') }}", strategy="timestamp")
    add_events(psql, (1, "a", 1), (1, "b", 2))
    psql.execute("INSERT INTO state VALUES (1, 'a', '2025-01-01')")
    project.run("run")
    oid = value(psql, "SELECT 'mart.h'::regclass::oid")

    psql.execute("DELETE FROM log WHERE v = 'a'; UPDATE state SET v = 'b', at = '2025-01-02'")
    errors = project.run("run", "--full-refresh", ok=False).errors()
    assert list(errors) == ["h"] and "force" in errors["h"]
    assert chains(psql, "h") == "1a[1,2) 1b[2,)"

    project.run("run", "--full-refresh", scd2_force=True)
    assert chains(psql, "h") == "1b[2,)"
    assert chains(psql, "pinned") == chains(psql, "current") == "1a[1,2) 1b[2,)"
    assert value(psql, "SELECT 'mart.h'::regclass::oid") == oid


def test_failed_audit_keeps_the_evidence(project, psql):
    check = r"""select * from {{ this }} where "v" ~ '^\d'"""
    project.history("h", audit=True, audit_checks=[check])
    add_events(psql, (1, "a", 1))

    # dbt's static parser does not read escapes in strings.
    project.run("run", "--no-static-parser")
    tables = "SELECT 'mart.' || tablename FROM pg_tables WHERE schemaname = 'mart' ORDER BY 1"
    assert column(psql, tables) == ["mart.h"]

    add_events(psql, (1, "9", 2))
    message = project.run("run", "--no-static-parser", ok=False).errors()["h"]
    _, stored, source = column(psql, tables)
    assert f"{stored}." in message and f"{source}," in message and "check 1" in message
    assert "9" in column(psql, f"SELECT v FROM {source}")
    assert chains(psql, "h") == "1a[1,)"


@pytest.mark.long
def test_bad_requests_and_configs_write_nothing(project, psql):
    project.history("h")
    project.history("keyless", unique_key=None)
    project.history("misspelt", grain="daily")
    add_events(psql, (1, "a", 1))
    errors = project.run("run", ok=False, scd2_start="2025-01-02", scd2_end="2025-01-02").errors()
    assert "must be before its end" in errors["h"]
    assert "needs a unique_key" in errors["keyless"]
    assert "daily" in errors["misspelt"]

    errors = project.run("run", "--full-refresh", ok=False, scd2_start="2025-01-02").errors()
    assert "takes no range" in errors["h"]
    errors = project.run("run", ok=False, scd2_prune="perhaps").errors()
    assert 'scd2_prune must be true or false, not "perhaps"' in errors["h"]
    assert value(psql, "SELECT count(*) FROM pg_tables WHERE schemaname = 'mart'") == 0

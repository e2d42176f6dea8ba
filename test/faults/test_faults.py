"""A run that fails, at any point, leaves the target as of the last commit."""

import os
import signal

import psycopg
import pytest
from psycopg import errors

from gated import POINTS, Trial, install
from support.ledger import WRITE_PATHS, value, wait_until

every_call = pytest.mark.parametrize("call", POINTS)
both_paths = pytest.mark.parametrize("path", WRITE_PATHS)


@every_call
@both_paths
@pytest.mark.parametrize(
    ("function", "error"),
    [
        ("pg_cancel_backend", errors.QueryCanceled),
        pytest.param("pg_terminate_backend", errors.AdminShutdown, marks=pytest.mark.long),
    ],
)
def test_signal(db, dsn, call, path, function, error):
    install(db)
    for point in POINTS[call]:
        trial = Trial(db, call, path)
        with trial.stopped_at(dsn, *point) as (pid, outcome):
            db.execute(f"SELECT {function}({pid})")
            assert isinstance(outcome.exception(), error)
        trial.check_last_commit(db)
    trial.check_finishes(db)


@both_paths
def test_only_missing_finishes_a_killed_backfill(db, dsn, path):
    install(db)
    trial = Trial(db, "backfill", path)
    with trial.stopped_at(dsn, "write", 2000) as (pid, outcome):
        db.execute(f"SELECT pg_terminate_backend({pid})")
        assert isinstance(outcome.exception(), errors.AdminShutdown)
    assert trial.check_last_commit(db) == 1
    trial.check_finishes(db)

    # Each row was read once, and the marks are those of one big merge.
    assert value(db, "SELECT sum(rows_read) FROM scd2.runs") == value(
        db, "SELECT count(*) FROM log"
    )
    status = "SELECT upper(covered), missing, high_water FROM scd2.status"
    resumed = db.execute(status).fetchall()
    Trial(db, "first", path).check_finishes(db)
    assert resumed == db.execute(status).fetchall()


def fails(db, trial, setting, error):
    """Runs under a limit, and checks whatever came of it."""
    db.execute(f"SET {setting}")
    try:
        trial.run(db)
    except error:
        return True
    finally:
        # A short timeout can strike this statement too.
        wait_until(lambda: succeeds(lambda: db.execute("RESET ALL"), errors.QueryCanceled))
    return False


def succeeds(action, error):
    try:
        action()
    except error:
        return False
    return True


@every_call
@both_paths
@pytest.mark.parametrize("growth", [6, pytest.param(1.3, marks=pytest.mark.long)])
def test_temp_file_limit(db, call, path, growth):
    install(db)
    trial = Trial(db, call, path)
    limit = 8
    while fails(db, trial, f"temp_file_limit = {int(limit)}", errors.ConfigurationLimitExceeded):
        trial.check_last_commit(db)
        limit *= growth
    assert limit > 8
    # Other tests share the server. A temporary file is named for the process that made it.
    own = "starts_with(name, format('pgsql_tmp%s.', pg_backend_pid()))"
    assert db.execute(f"SELECT name FROM pg_ls_tmpdir() WHERE {own}").fetchall() == []
    trial.check_finishes(db)


@every_call
@both_paths
@pytest.mark.parametrize("growth", [2.5, pytest.param(1.1, marks=pytest.mark.long)])
def test_statement_timeout(db, call, path, growth):
    """Unlike a gate, a timeout strikes anywhere in the C code."""
    install(db)
    trial = Trial(db, call, path)
    runs = "SELECT count(*) FROM scd2.runs"
    runs_before = value(db, runs)
    limit = 2
    while fails(db, trial, f"statement_timeout = {int(limit)}", errors.QueryCanceled):
        # The timeout of a call that has just committed can strike the next statement.
        if call != "backfill" and value(db, runs) > runs_before:
            break
        trial.check_last_commit(db)
        limit = limit * growth + 1
    assert limit > 2
    trial.check_finishes(db)


def stop_at_once(cluster, pid):
    cluster.restart("immediate")


def kill_backend(cluster, pid):
    recoveries = cluster.log.read_text().count("ready to accept connections")
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: cluster.log.read_text().count("ready to accept connections") > recoveries)


def crash_at(cluster, crash, call, path, points):
    with cluster.connect() as db:
        install(db)
    for number, point in enumerate(points):
        with cluster.connect() as db:
            trial = Trial(db, call, path)
            with trial.stopped_at(cluster.dsn(), *point) as (pid, outcome):
                # Recovery must meet the unfinished work: in the log, or in the files.
                db.execute("CHECKPOINT" if number % 2 else "SELECT pg_switch_wal()")
                crash(cluster, pid)
                assert isinstance(outcome.exception(), psycopg.OperationalError)
        with cluster.connect() as db:
            trial.check_last_commit(db)
            trial.check_finishes(db)


@both_paths
def test_immediate_stop(cluster, path):
    crash_at(cluster, stop_at_once, "backfill", path, [("write", 2000)])


@pytest.mark.long
@every_call
@both_paths
@pytest.mark.parametrize("crash", [stop_at_once, kill_backend])
def test_crash_at_every_point(cluster, crash, call, path):
    crash_at(cluster, crash, call, path, POINTS[call])

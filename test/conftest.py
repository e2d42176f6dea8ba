"""Fixtures for all Python tests. They run under tools/with-server, as make test does."""

import os
from collections.abc import Iterator
from pathlib import Path

import hypothesis
import psycopg
import pytest

from support import Cluster, fresh_database

# A slow or busy machine must not fail a test.
hypothesis.settings.register_profile(
    "scd2", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("scd2")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", help="file to list each test's outcome in")


def pytest_sessionstart() -> None:
    # Otherwise libpq's defaults would lead the tests to a server that is not theirs.
    if "SERVER_BINDIR" not in os.environ:
        raise pytest.UsageError("run pytest through tools/with-server, or use make test")


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    """Report to tools/run-suites, which adds up all suites."""
    if path := config.getoption("--outcomes"):
        # The worst outcome of a test's set-up, call and tear-down counts.
        outcomes = {
            report.nodeid: report.outcome
            for kind in ("skipped", "passed", "failed", "error")
            for report in terminalreporter.stats.get(kind, [])
        }
        Path(path).write_text("".join(f"{outcome} {name}\n" for name, outcome in outcomes.items()))


@pytest.fixture
def dsn() -> Iterator[str]:
    """The connection string of a fresh database that has the extension."""
    with fresh_database() as conninfo:
        yield conninfo


@pytest.fixture(scope="module")
def module_dsn() -> Iterator[str]:
    """Like dsn, but shared by a module: Hypothesis runs many examples in one test."""
    with fresh_database() as conninfo:
        yield conninfo


@pytest.fixture
def db(dsn: str) -> Iterator[psycopg.Connection]:
    """An autocommit superuser connection to the database of dsn."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    """A running server of the test's own, with the extension in its postgres database."""
    with Cluster() as server:
        server.initdb()
        server.start()
        with server.connect() as connection:
            connection.execute("CREATE EXTENSION scd2")
        yield server

"""Fixtures for all Python tests. They run under tools/with-server, as make test does."""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import hypothesis
import psycopg
import pytest

from support import EDITIONS, Cluster, Edition, fresh_database

# A slow or busy machine must not fail a test.
hypothesis.settings.register_profile(
    "scd2", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("scd2")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", help="file to list each test's outcome in")


def pytest_configure(config: pytest.Config) -> None:
    # The long tests look for new cases each time. Parallel workers inherit the seed.
    if config.getoption("markexpr") == "long":
        os.environ.setdefault("PROPERTY_SEED", secrets.token_hex(4))
        if not hasattr(config, "workerinput"):
            # Said at once as well, since a run that is cut short has no summary.
            print(f"PROPERTY_SEED={os.environ['PROPERTY_SEED']}", flush=True)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "edition" not in metafunc.fixturenames:
        return
    if metafunc.definition.get_closest_marker("portable"):
        metafunc.parametrize("edition", ["portable"], indirect=True, scope="module")
    elif metafunc.definition.get_closest_marker("both_editions"):
        metafunc.parametrize("edition", EDITIONS, indirect=True, scope="module")


def pytest_sessionstart() -> None:
    # Otherwise libpq's defaults would lead the tests to a server that is not theirs.
    if "SERVER_BINDIR" not in os.environ:
        raise pytest.UsageError("run pytest through tools/with-server, or use make test")


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    """Report to tools/run-suites, which adds up all suites."""
    if seed := os.environ.get("PROPERTY_SEED"):
        terminalreporter.write_line(f"To draw the same cases again, set PROPERTY_SEED={seed}")
    if path := config.getoption("--outcomes"):
        # The worst outcome of a test's set-up, call and tear-down counts.
        outcomes = {
            report.nodeid: report.outcome
            for kind in ("skipped", "passed", "failed", "error")
            for report in terminalreporter.stats.get(kind, [])
        }
        Path(path).write_text("".join(f"{outcome} {name}\n" for name, outcome in outcomes.items()))


@pytest.fixture(scope="module")
def edition(request: pytest.FixtureRequest) -> Edition:
    """The extension, unless the test is marked both_editions or portable."""
    return getattr(request, "param", "extension")


@pytest.fixture
def dsn(edition: Edition) -> Iterator[str]:
    """The connection string of a fresh database that has scd2."""
    with fresh_database(edition) as conninfo:
        yield conninfo


@pytest.fixture(scope="module")
def module_dsn(edition: Edition) -> Iterator[str]:
    """Like dsn, but shared by a module: Hypothesis runs many examples in one test."""
    with fresh_database(edition) as conninfo:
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

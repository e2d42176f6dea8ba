from collections.abc import Iterator

import psycopg
import pytest

pytest.register_assert_rewrite("property.history", "property.promises", "property.writes")

from property.history import prepare  # noqa: E402


@pytest.fixture(scope="module")
def connection(module_dsn: str) -> Iterator[psycopg.Connection]:
    with psycopg.connect(module_dsn, autocommit=True) as connection:
        prepare(connection)
        yield connection

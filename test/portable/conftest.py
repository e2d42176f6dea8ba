"""A database in which a role without special rights has installed the portable edition."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from support import fresh_database, install


@pytest.fixture
def bare_dsn() -> Iterator[str]:
    with fresh_database(None) as dsn:
        yield dsn


@pytest.fixture
def admin(bare_dsn: str) -> Iterator[psycopg.Connection]:
    with psycopg.connect(bare_dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def login(bare_dsn: str, admin: psycopg.Connection) -> Iterator[Callable[..., psycopg.Connection]]:
    """Opens a session of the role of some name, which has CREATE on the database and a schema."""
    roles: dict[str, str] = {}
    with ExitStack() as sessions:

        def connect(name: str) -> psycopg.Connection:
            if name not in roles:
                role = roles[name] = f"{name}_{uuid.uuid4().hex}"
                admin.execute(f"CREATE ROLE {role} LOGIN")
                admin.execute(f"GRANT CREATE ON DATABASE {admin.info.dbname} TO {role}")
                admin.execute(f"CREATE SCHEMA {name} AUTHORIZATION {role}")
                admin.execute(f"GRANT USAGE ON SCHEMA {name} TO PUBLIC")
            options = f"-c search_path={name}"
            dsn = make_conninfo(bare_dsn, user=roles[name], options=options)
            return sessions.enter_context(psycopg.connect(dsn, autocommit=True))

        yield connect
    for role in roles.values():
        admin.execute(f"DROP OWNED BY {role} CASCADE")
        admin.execute(f"DROP ROLE {role}")


@pytest.fixture
def installer(login: Callable[..., psycopg.Connection]) -> psycopg.Connection:
    connection = login("installer")
    install(connection, "portable")
    return connection


@pytest.fixture
def ada(
    installer: psycopg.Connection, login: Callable[..., psycopg.Connection]
) -> psycopg.Connection:
    """Another role's session. It has merged two of the three days of ada.log into ada.h."""
    connection = login("ada")
    connection.execute("""
        CREATE TABLE log (id int, v text, at timestamptz);
        INSERT INTO log VALUES (1, 'a', '2025-03-01'), (1, 'b', '2025-03-02'),
                               (1, 'c', '2025-03-03');
        SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', grain => 'day');
        CALL scd2.merge('h', range_end => '2025-03-03')""")
    return connection

import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest

HISTORY = """
CREATE TABLE {0}.log AS
SELECT id, 'secret ' || day AS v, make_date(2025, 1, day) AS at
FROM generate_series(1, 2) id, generate_series(1, 3) day;
SELECT scd2.define('{0}.h', source => '{0}.log', key => 'id', updated_at => 'at', check_cols => 'v')
"""


@pytest.fixture
def shop(db, dsn):
    """Sessions of two plain roles with no search_path. Each has a schema with a history."""
    roles = {who: f"{who}_{uuid.uuid4().hex}" for who in ("ann", "bob")}
    with ExitStack() as stack:
        sessions = {}
        for who, role in roles.items():
            db.execute(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA {who} AUTHORIZATION {role}")
            db.execute(f"GRANT USAGE ON SCHEMA {who} TO PUBLIC")
            sessions[who] = stack.enter_context(
                psycopg.connect(dsn, user=role, autocommit=True, options="-c search_path=")
            )
            sessions[who].execute(HISTORY.format(who))
        yield SimpleNamespace(**sessions)
    everyone = ", ".join(roles.values())
    db.execute(f"DROP OWNED BY {everyone} CASCADE; DROP ROLE {everyone}")

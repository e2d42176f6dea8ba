"""Short forms of the calls that most tests make."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import pytest
from psycopg import sql


def define(db: psycopg.Connection, target: str = "history", **options: object) -> None:
    options = {"source": "log", "key": "id", "updated_at": "at", **options}
    named = ", ".join(f"{k} => {sql.Literal(v).as_string()}" for k, v in options.items())
    db.execute(f"SELECT scd2.define('{target}', {named})")


def value(db: psycopg.Connection, query: str) -> Any:
    [(found,)] = db.execute(query).fetchall()
    return found


@contextmanager
def refused(sqlstate: str, message: str, hint: str = "") -> Iterator[None]:
    with pytest.raises(psycopg.Error, match=message) as caught:
        yield
    assert caught.value.sqlstate == sqlstate
    assert hint in (caught.value.diag.message_hint or "")

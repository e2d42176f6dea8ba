"""The same statements on Citus and on one server, which must answer alike."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psycopg

from citus.calls import define

Action = Callable[[psycopg.Connection], psycopg.Cursor | None]
COUNTS = "SELECT range::text, rows_read, inserted, updated, deleted FROM scd2.apply('history'{})"


@dataclass(frozen=True)
class Refusal:
    sqlstate: str
    message: str


def answer(db: psycopg.Connection, action: Action) -> Any:
    """The rows that an action gives, or its refusal, whichever shard that came from."""
    try:
        cursor = action(db)
    except psycopg.Error as error:
        message = re.sub(r"^shard .*? failed: ", "", error.diag.message_primary or "")
        return Refusal(error.sqlstate or "", message)
    return cursor.fetchall() if cursor and cursor.description else None


@dataclass(frozen=True)
class Twins:
    many: psycopg.Connection
    one: psycopg.Connection

    def both(self, action: Action, refused: str = "") -> Any:
        found, wanted = answer(self.many, action), answer(self.one, action)
        assert found == wanted, (found, wanted)
        if refused:
            assert isinstance(wanted, Refusal)
            assert re.search(refused, wanted.message), wanted
        else:
            assert not isinstance(wanted, Refusal), wanted
        return wanted

    def run(self, statement: str, refused: str = "") -> Any:
        return self.both(lambda db: db.execute(statement), refused)

    def table(self, name: str, columns: str) -> None:
        self.run(f"CREATE TABLE {name} ({columns})")
        self.many.execute(f"SELECT create_distributed_table('{name}', 'id')")

    def define(self, refused: str = "", **options: Any) -> None:
        self.both(lambda db: define(db, **options), refused)

    def rows(self, target: str = "history") -> Counter[str]:
        found, wanted = (
            Counter(map(repr, db.execute(f"TABLE {target}"))) for db in (self.many, self.one)
        )
        assert found == wanted, (found - wanted, wanted - found)
        return wanted

    def merge(self, arguments: str = "", refused: str = "") -> Any:
        """Return the rows read, inserted, updated and deleted. A refusal must write nothing."""
        before = self.rows() if refused else None
        found = self.run(COUNTS.format(arguments and ", " + arguments), refused)
        after = self.rows()
        if refused:
            assert after == before
            return None
        return found[0][1:]

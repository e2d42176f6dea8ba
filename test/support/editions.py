"""The two forms of scd2: the extension, and the portable edition in plain SQL."""

import functools
from typing import Literal, get_args

import psycopg

from support.process import ROOT, run

Edition = Literal["extension", "portable"]
EDITIONS: tuple[Edition, ...] = get_args(Edition)


@functools.cache
def portable_script() -> str:
    """The text of scd2-portable.sql, brought up to date."""
    # Parallel workers must not read the file while one of them writes it.
    command = "make -s portable >&2 && cat scd2-portable.sql"
    return run("flock", ROOT / "build/portable.lock", "-c", command, cwd=ROOT)


def install(db: psycopg.Connection, edition: Edition) -> None:
    """Put scd2 into a database, as the connection's role."""
    db.execute("CREATE EXTENSION scd2" if edition == "extension" else portable_script())

"""Today's extension, the latest release and the portable edition, side by side in one database.

So all read the same source pages. Each has its own SCHEMAS, which carry the
edition's name as a suffix while another edition is in use.
"""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

import psycopg

from bench.model import PORTABLE, RELEASE, TODAY
from support import ROOT, Installation, portable_script, run

SCHEMAS = ("scd2", "scd2_engine", "run")
# The extension's trigger names its schema, so it must rest while that is set aside.
TRIGGER = "ALTER EVENT TRIGGER scd2_forget_dropped"


def latest_release() -> str:
    return (ROOT / "test/releases/COMMITS").read_text().splitlines()[-1].split()[0]


def renamed_copy(sources: Path) -> Path:
    """A copy of the release whose parallel workers load its own library, and not today's."""
    copy = sources.with_name(f"{sources.name}-renamed")
    if not copy.exists():
        shutil.copytree(sources, copy, symlinks=True)
        shutil.rmtree(copy / "build", ignore_errors=True)
        leader = copy / "src/backend/parallel/leader.c"
        leader.write_text(leader.read_text().replace("$libdir/scd2", "$libdir/scd2_release"))
    return copy


def install_release(db: psycopg.Connection) -> None:
    """Builds it, and installs it as the extension scd2_release."""
    version = latest_release()
    if not (sources := run(ROOT / "tools/release-tree", version).strip()):
        raise SystemExit(
            f"the commit of {version} is missing; run git fetch --unshallow in a clone,"
            " or name the other sides in SIDES"
        )
    tree = renamed_copy(Path(sources))
    env = os.environ | {"PG_CONFIG": os.environ["SERVER_ORIGIN"]}
    built = Path(run(tree / "tools/build", env=env).strip())

    server = Installation.current()
    library, scripts = server.path("pkglibdir"), server.path("sharedir") / "extension"
    script, control = scripts / f"scd2_release--{version}.sql", scripts / "scd2_release.control"
    shutil.copyfile(built / "scd2.so", library / "scd2_release.so")
    shutil.copyfile(built / f"scd2--{version}.sql", script)
    control.write_text((tree / "scd2.control").read_text().replace("/scd2", "/scd2_release"))
    for path in (library / "scd2_release.so", script, control):
        path.chmod(0o644)
    db.execute(f"CREATE EXTENSION scd2_release; {TRIGGER} DISABLE; {TRIGGER} RENAME TO released")


def install_portable(db: psycopg.Connection) -> None:
    db.execute(portable_script())


def set_aside(db: psycopg.Connection, edition: str) -> None:
    for schema in SCHEMAS:
        db.execute(f"ALTER SCHEMA {schema} RENAME TO {schema}_{edition}")


def remove(db: psycopg.Connection) -> None:
    """Drops all editions, and what they made."""
    db.execute("DROP EXTENSION IF EXISTS scd2, scd2_release CASCADE")
    for suffix in ("", f"_{TODAY}", f"_{RELEASE}", f"_{PORTABLE}"):
        db.execute(f"DROP SCHEMA IF EXISTS {', '.join(s + suffix for s in SCHEMAS)} CASCADE")


def install(db: psycopg.Connection, editions: Collection[str]) -> None:
    """Installs these afresh, and today's, which is then in use."""
    remove(db)
    # The portable edition comes first, since it refuses a database that has the extension.
    for edition, installer in {PORTABLE: install_portable, RELEASE: install_release}.items():
        if edition in editions:
            installer(db)
            db.execute("CREATE SCHEMA run; CREATE SCHEMA IF NOT EXISTS scd2_engine")
            set_aside(db, edition)
    db.execute("CREATE EXTENSION scd2; CREATE SCHEMA run")


def switch(db: psycopg.Connection, old: str, new: str) -> None:
    with db.transaction():
        set_aside(db, old)
        for schema in SCHEMAS:
            db.execute(f"ALTER SCHEMA {schema}_{new} RENAME TO {schema}")
        db.execute(f"{TRIGGER} {'ENABLE ALWAYS' if new == TODAY else 'DISABLE'}")

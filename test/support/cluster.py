"""Servers of a test's own, for crashes, replication and upgrades."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import psycopg
from psycopg.conninfo import make_conninfo

from support.installation import Installation
from support.process import ROOT, run

StopMode = Literal["smart", "fast", "immediate"]


class Cluster:
    """A server in a temporary directory, which listens only on a socket there.

        with Cluster(settings={"wal_level": "logical"}) as primary, Cluster() as standby:
            primary.initdb()
            primary.start()
            standby.basebackup(primary)
            standby.start()

    `postgres` is by default the installation under test. Leaving the block stops the server and
    removes its files.
    """

    port = 5432

    def __init__(
        self,
        postgres: Installation | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self._resources = ExitStack()
        self.installation = postgres or Installation.current()
        self.settings = dict(settings or {})

        # Not pytest's tmp_path, which the server's user cannot enter when tests run as root.
        self.directory = Path(tempfile.mkdtemp(prefix="scd2."))
        self._resources.callback(shutil.rmtree, self.directory)
        if os.geteuid() == 0:
            shutil.chown(self.directory, "nobody")
        self.datadir = self.directory / "data"
        self.log = self.directory / "server.log"

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._resources:
            if (self.datadir / "postmaster.pid").exists():
                self.stop("immediate")

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run a PostgreSQL program as the server's user, in its directory, aimed at it."""
        env = os.environ | {
            "PGHOST": str(self.directory),
            "PGPORT": str(self.port),
            "PGUSER": "postgres",
            "PGDATABASE": "postgres",
        }
        command = [ROOT / "tools/as-server-user", self.installation.bindir / program, *arguments]
        return run(*command, cwd=self.directory, env=env)

    def initdb(self, *options: str) -> None:
        defaults = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
        self.run("initdb", "-D", self.datadir, *defaults, *options)

    def basebackup(self, primary: "Cluster") -> None:
        """In place of initdb: become a streaming standby of a running server."""
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        self.run("pg_basebackup", "-D", self.datadir, "-d", primary.dsn(), *options)

    def start(self) -> None:
        """Start with the present value of self.settings."""
        settings = {
            "fsync": "off",
            "timezone": "UTC",
            **self.settings,
            "listen_addresses": "",
            "port": self.port,
            "unix_socket_directories": self.directory,
        }
        with (self.datadir / "postgresql.conf").open("a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        try:
            self.run("pg_ctl", "start", "-D", self.datadir, "-l", self.log, "-t", "600")
        except RuntimeError as error:
            raise RuntimeError(self.log.read_text() if self.log.exists() else error) from error

    def stop(self, mode: StopMode = "fast") -> None:
        self.run("pg_ctl", "stop", "-D", self.datadir, "-m", mode, "-t", "600")

    def restart(self, mode: StopMode = "fast") -> None:
        """With "immediate", the server goes through crash recovery."""
        self.stop(mode)
        self.start()

    def dsn(self, dbname: str = "postgres", user: str = "postgres") -> str:
        return make_conninfo(host=str(self.directory), port=self.port, user=user, dbname=dbname)

    def connect(self, dbname: str = "postgres", user: str = "postgres") -> psycopg.Connection:
        return psycopg.connect(self.dsn(dbname, user), autocommit=True)

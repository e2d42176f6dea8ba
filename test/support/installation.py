"""Private copies of PostgreSQL, which tests may install into."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.process import ROOT, run


@contextmanager
def _private_install(tree: Path, env: Mapping[str, str], *options: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="scd2.") as directory:
        os.chmod(directory, 0o755)
        yield Path(run(tree / "tools/private-install", *options, directory, env=env).strip())


@dataclass(frozen=True)
class Installation:
    bindir: Path

    @staticmethod
    def current() -> "Installation":
        """The copy that tools/with-server runs, with the extension under test."""
        return Installation(Path(os.environ["SERVER_BINDIR"]))

    @staticmethod
    @contextmanager
    def private(
        version: int | None = None, *, bare: bool = False, conda: bool = False
    ) -> Iterator["Installation"]:
        """A new copy of a major version, by default the one under test. A bare one has no scd2."""
        env = dict(os.environ)
        if version is not None:
            env.update(PG=str(version), PG_CONFIG="", PG_FROM="conda" if conda else "")
        with _private_install(ROOT, env, *(["--bare"] if bare else [])) as bindir:
            yield Installation(bindir)

    @staticmethod
    @contextmanager
    def released(version: str, copt: str = "") -> Iterator["Installation"]:
        """A new copy with a release of scd2, built from the history with these compiler flags.

        Skips the test where the history is missing.
        """
        tree = run(ROOT / "tools/release-tree", version).strip()
        if not tree:
            pytest.skip(f"the commit of {version} is missing; run git fetch --unshallow in a clone")
        with _private_install(Path(tree), os.environ | {"COPT": copt, "WERROR": ""}) as bindir:
            yield Installation(bindir)

    @staticmethod
    @contextmanager
    def with_package(name: str) -> Iterator["Installation"]:
        """A new copy that has Debian's postgresql-N-<name>. Skips the test on other servers."""
        if not os.environ["SERVER_ORIGIN"].startswith("/usr/lib/postgresql/"):
            pytest.skip(f"{name} comes from Debian's packages, and this server does not")
        run(ROOT / "tools/server-package", name)
        with Installation.private() as installation:
            yield installation

    def path(self, name: str) -> Path:
        """One of pg_config's directories, such as "sharedir"."""
        return Path(run(self.bindir / "pg_config", f"--{name}").strip())

"""Each way of getting scd2 installs outside the checkout and runs the README's example."""

import os
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from support import ROOT, Cluster, Installation, run

pytestmark = pytest.mark.long


@pytest.fixture
def postgres():
    with Installation.private(bare=True) as installation:
        yield installation


def make_and_install(directory, postgres):
    pg_config = postgres.bindir / "pg_config"
    compiler = run(pg_config, "--cc").split()[0]
    if not shutil.which(compiler):
        pytest.skip(f"this server's PGXS needs {compiler}")
    for target in ("all", "install"):
        run("make", "-j2", target, f"PG_CONFIG={pg_config}", cwd=directory)


def assert_readme_example_works(postgres):
    example = re.search(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    with Cluster(postgres) as cluster:
        cluster.initdb()
        cluster.start()
        with cluster.connect() as db:
            if "CREATE EXTENSION" not in example:
                db.execute("CREATE EXTENSION scd2")
            psql = postgres.bindir / "psql"
            run(psql, "-X", "-v", "ON_ERROR_STOP=1", cluster.dsn(), stdin=example)
            assert db.execute("SELECT sum(inserted) > 0 FROM scd2.runs").fetchone() == (True,)


def test_pgxn_archive(postgres, tmp_path):
    archive = Path(run("make", "-s", "dist", f"DIST={tmp_path}/dist", cwd=ROOT).splitlines()[0])
    with zipfile.ZipFile(archive) as contents:
        contents.extractall(tmp_path)
    assert (tmp_path / archive.stem / "META.json").is_file()
    assert (tmp_path / archive.stem / "scd2-portable.sql").is_file()
    assert (tmp_path / archive.stem / "scd2-tle.sql").is_file()
    make_and_install(tmp_path / archive.stem, postgres)
    assert_readme_example_works(postgres)


def test_git_clone(postgres, tmp_path):
    run("git", "clone", ROOT.as_uri(), tmp_path)
    make_and_install(tmp_path, postgres)
    assert_readme_example_works(postgres)


def test_debian_package(postgres):
    origin = Path(os.environ["SERVER_ORIGIN"]).parent
    if not origin.is_relative_to("/usr/lib/postgresql"):
        pytest.skip("this server is not from a Debian package")
    major = origin.parent.name

    deb = run("make", "-s", "deb", cwd=ROOT).strip()
    assert run("dpkg-deb", "--field", deb, "Package").strip() == f"postgresql-{major}-scd2"
    assert f"postgresql-{major}" in run("dpkg-deb", "--field", deb, "Depends")
    # A private installation mirrors the system's paths below its own root.
    run("dpkg-deb", "--extract", deb, str(postgres.bindir).removesuffix(str(origin)))
    assert_readme_example_works(postgres)

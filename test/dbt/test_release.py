"""The package that make dist writes installs outside the checkout, in each of dbt's ways."""

import functools
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import yaml

from dbt_project import add_events, chains
from support import ROOT, run
from support.releases import CURRENT

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    paths = run("make", "-s", "dist", f"DIST={tmp_path_factory.mktemp('dist')}", cwd=ROOT)
    return next(path for path in map(Path, paths.splitlines()) if path.is_dir())


@pytest.fixture
def local(tree):
    return {"local": str(tree)}


@pytest.fixture
def tarball(tree, monkeypatch):
    """dbt takes an archive only over HTTP."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tree.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/{tree.name}.tar.gz"
        yield {"tarball": url, "name": "scd2"}
        server.shutdown()


@pytest.fixture
def git(tree, tmp_path):
    repository = shutil.copytree(tree, tmp_path / "repository")
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in ("init", "add .", "commit --no-gpg-sign -m package", f"tag v{CURRENT}"):
        run(*command, *words.split(), cwd=repository)
    return {"git": repository.as_uri(), "revision": f"v{CURRENT}"}


def test_the_root_has_what_the_index_asks_for(tree):
    settings = yaml.safe_load((tree / "dbt_project.yml").read_text())
    assert settings["name"] == "scd2"
    assert "require-dbt-version" in settings
    assert (tree / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert (tree / "README.md").is_file()


@pytest.mark.parametrize("way", ["local", "tarball", "git"])
def test_install_and_merge(way, request, project, psql):
    shutil.rmtree(project.path / "dbt_packages")
    project.write_yaml("packages.yml", {"packages": [request.getfixturevalue(way)]})
    project.history("h")
    add_events(psql, (1, "a", 1), (1, "b", 2))
    project.run("deps")
    assert not (project.path / "dbt_packages/scd2").resolve().is_relative_to(ROOT)
    assert project.run("run").run_by_scd2() == {"h"}
    assert chains(psql, "h") == "1a[1,2) 1b[2,)"

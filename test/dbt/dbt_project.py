"""A dbt project on disk that has the package, run in this process."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import yaml
from dbt.cli.main import dbtRunner

from support import ROOT

PACKAGE = ROOT / "dbt"
BUILT = shutil.ignore_patterns("dbt_packages", "logs", "target", "package-lock.yml")
OVERRIDE = (PACKAGE / "example/macros/snapshot.sql").read_text()


def profile_target(dsn: str) -> dict[str, Any]:
    options = psycopg.conninfo.conninfo_to_dict(dsn)
    return {**options, "type": "postgres", "port": int(options["port"]), "password": ""}


def link_package(project_dir: Path) -> None:
    """Do what dbt deps does for a local package, without the second that it takes."""
    (project_dir / "dbt_packages").mkdir()
    (project_dir / "dbt_packages/scd2").symlink_to(PACKAGE)
    # From 1.12 on, dbt refuses a package that is installed but not listed.
    listed = {"packages": [{"local": str(PACKAGE)}]}
    (project_dir / "packages.yml").write_text(yaml.safe_dump(listed))


@dataclass
class Outcome:
    """The results of one command by node name, and all that it logged at level info or above."""

    nodes: dict[str, Any]
    log: str

    def errors(self) -> dict[str, str]:
        """The message of each node that failed."""
        return {n: r.message for n, r in self.nodes.items() if r.status in ("error", "fail")}

    def run_by_scd2(self) -> set[str]:
        return {n for n, r in self.nodes.items() if r.adapter_response.get("code") == "SCD2"}


def invoke(project_dir: Path, *args: str, ok: bool = True) -> Outcome:
    lines = []

    def collect(event: Any) -> None:
        if event.info.level != "debug":
            lines.append(event.info.msg)

    directories = ["--project-dir", str(project_dir), "--profiles-dir", str(project_dir)]
    result = dbtRunner(callbacks=[collect]).invoke([*args, *directories])
    if result.exception:
        raise result.exception
    log = "\n".join(lines)
    assert result.success == ok, log
    results = [] if args[0] == "run-operation" else getattr(result.result, "results", [])
    return Outcome({r.node.name: r for r in results}, log)


class Project:
    """The source raw.<name> is the table public.<name>. Models are built in the given schema."""

    def __init__(self, path: Path, dsn: str, schema: str = "mart", **target: Any) -> None:
        self.path = path
        output = {**profile_target(dsn), "schema": schema, **target}
        self.write_yaml("profiles.yml", {"test": {"target": "dev", "outputs": {"dev": output}}})
        self.write_yaml("dbt_project.yml", {"name": "test", "profile": "test"})
        tables = [{"name": "log", "config": {"event_time": "at"}}, {"name": "state"}]
        sources = [{"name": "raw", "schema": "public", "tables": tables}]
        self.write_yaml("models/sources.yml", {"sources": sources})
        link_package(path)

    def write(self, name: str, text: str) -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def write_yaml(self, name: str, content: Any) -> None:
        self.write(name, yaml.safe_dump(content, sort_keys=False))

    def model(self, name: str, sql: str, **config: Any) -> None:
        self.write(f"models/{name}.sql", _config(config) + sql)

    def history(self, name: str, sql: str | None = None, **config: Any) -> None:
        """An scd2 model, by default of raw.log."""
        config = {"materialized": "scd2", "unique_key": "id", "updated_at": "at", **config}
        self.model(name, sql or "select * from {{ source('raw', 'log') }}", **config)

    def snapshot(self, name: str, **config: Any) -> None:
        """A snapshot of raw.state."""
        body = (
            _config({"unique_key": "id", **config}) + "select * from {{ source('raw', 'state') }}"
        )
        self.write(f"snapshots/{name}.sql", f"{{% snapshot {name} %}}{body}{{% endsnapshot %}}")

    def override_snapshots(self) -> None:
        self.write("macros/snapshot.sql", OVERRIDE)

    def run(self, *args: str, ok: bool = True, **variables: Any) -> Outcome:
        return invoke(self.path, *args, "--vars", yaml.safe_dump(variables), ok=ok)

    def operation(self, macro: str, ok: bool = True, **arguments: Any) -> Outcome:
        return self.run(
            "run-operation", f"scd2.{macro}", "--args", yaml.safe_dump(arguments), ok=ok
        )


def _config(config: dict[str, Any]) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in config.items())
    return f"{{{{ config({arguments}) }}}}\n" if config else ""


def add_events(db: psycopg.Connection, *events: tuple[int | None, str, int]) -> None:
    """Add (id, v, day of January 2025) to raw.log, at noon UTC."""
    db.cursor().executemany(
        "INSERT INTO log VALUES (%s, %s, make_timestamptz(2025, 1, %s, 12, 0, 0, 'UTC'))",
        events,
    )


def chains(db: psycopg.Connection, table: str) -> str:
    """A history of raw.log in short: "1a[2,5)" is id 1 with v 'a' from January 2 to 5."""
    query = f"""
        SELECT coalesce(string_agg(format('%s%s[%s,%s)', id, v, extract(day FROM valid_from),
                                          extract(day FROM valid_to)),
                                   ' ' ORDER BY id, valid_from), '')
        FROM mart.{table}"""
    return value(db, query)


def value(db: psycopg.Connection, query: str) -> Any:
    ((result,),) = db.execute(query).fetchall()
    return result


def column(db: psycopg.Connection, query: str) -> list[Any]:
    return [result for (result,) in db.execute(query)]

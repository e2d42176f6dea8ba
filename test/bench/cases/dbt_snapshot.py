"""A real dbt snapshot with 1% of the rows changed, by dbt's own SQL and through the override."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import psycopg

from bench.cases.current_state import answer, yesterday
from bench.histories import portable
from bench.model import Case, Side, fingerprint
from support import ROOT, run

EXAMPLE = ROOT / "dbt/example"
# The example's profile reads the server from the environment.
PROJECT = "{name: bench, profile: scd2_example, flags: {send_anonymous_usage_stats: false}}"
SNAPSHOT = """
{% snapshot NAME %}
{{ config(target_schema='run', unique_key='id', strategy='check',
          check_cols=['name', 'email', 'city', 'status']) }}
select * from run.dbt_customers
{% endsnapshot %}
"""
COLUMNS = "id, name, email, city, status, updated_at"


@dataclass(frozen=True)
class Snapshot:
    role: str

    @property
    def name(self) -> str:
        return f"dbt_snapshot_{self.role}"

    @property
    def path(self) -> Path:
        return ROOT / "build/bench" / self.name

    def write_project(self, _: psycopg.Connection) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        (self.path / "snapshots").mkdir(parents=True)
        (self.path / "dbt_project.yml").write_text(PROJECT)
        (self.path / "snapshots/snapshot.sql").write_text(SNAPSHOT.replace("NAME", self.name))
        shutil.copy(EXAMPLE / "profiles.yml", self.path)
        if self.role == "scd2":
            shutil.copytree(EXAMPLE / "macros", self.path / "macros")
            (self.path / "dbt_packages").mkdir()
            (self.path / "dbt_packages/scd2").symlink_to(ROOT / "dbt")

    def take(self, db: psycopg.Connection) -> None:
        [(work_mem,)] = db.execute("SHOW work_mem")
        env = {**os.environ, "PGOPTIONS": f"-c work_mem={work_mem}", "DO_NOT_TRACK": "1"}
        dbt = Path(sys.executable).with_name("dbt")
        run(dbt, "snapshot", "--project-dir", self.path, "--profiles-dir", self.path, env=env)

    def node_time(self) -> float:
        [result] = json.loads((self.path / "target/run_results.json").read_text())["results"]
        if (result["adapter_response"]["code"] == "SCD2") != (self.role == "scd2"):
            raise SystemExit(f"{self.name} was taken by the wrong materialization")
        return float(result["execution_time"])

    def side(self, goal: float | None = None) -> Side:
        return Side(
            role=self.role,
            needs=[yesterday, answer],
            prepare=[
                f"DROP TABLE IF EXISTS run.{self.name}",
                f"CREATE OR REPLACE VIEW run.dbt_customers AS TABLE {yesterday.name}",
                self.write_project,
                self.take,
                f"VACUUM (FREEZE, ANALYZE) run.{self.name}",
                "CREATE OR REPLACE VIEW run.dbt_customers AS TABLE bench.customers",
            ],
            run=[self.take],
            own_time=self.node_time,
            result=fingerprint(f"SELECT {COLUMNS}, dbt_valid_to IS NULL FROM run.{self.name}"),
            expected=fingerprint(f"SELECT {COLUMNS}, valid_to IS NULL FROM {answer.name}"),
            goal=goal,
        )


ours = Snapshot("scd2").side(4)

CASES = [
    Case("dbt snapshot, 1% changed, customers", [ours, portable(ours), Snapshot("sql").side()])
]

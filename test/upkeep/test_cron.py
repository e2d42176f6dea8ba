"""The manual's job under pg_cron, and its alert."""

import re

import pytest

from support import ROOT, Cluster, Installation
from support.ledger import value, wait_until

MANUAL = (ROOT / "docs/upkeep.md").read_text()

HISTORIES = """
CREATE EXTENSION scd2;
CREATE EXTENSION pg_cron;
CREATE ROLE loader LOGIN;
GRANT USAGE ON SCHEMA cron TO loader;
GRANT CREATE ON SCHEMA public TO loader;
SET ROLE loader;
CREATE TABLE good AS SELECT 'secret' AS id, 'a' AS v, now() AS at;
CREATE TABLE tied AS SELECT 'secret' AS id, v, now() AS at FROM unnest('{a,b}'::text[]) v;
SELECT scd2.define('a_history', source => 'tied', key => 'id', updated_at => 'at'),
       scd2.define('b_history', source => 'good', key => 'id', updated_at => 'at')
"""


def from_manual(start):
    return re.search(rf"^{re.escape(start)}.*?;$", MANUAL, re.S | re.M)[0]


@pytest.mark.parametrize("in_worker", ["off", pytest.param("on", marks=pytest.mark.long)])
def test_a_job_fails_alerts_and_recovers(in_worker):
    alert = from_manual("SELECT target, last_failed_at")
    job = from_manual("SELECT cron.schedule")

    with Installation.with_package("cron") as postgres, Cluster(postgres) as server:

        def run_job(status):
            """Returns the message that pg_cron keeps."""
            server.restart()
            ended = "SELECT min(return_message) FROM cron.job_run_details WHERE status = %s"
            with server.connect() as db:
                wait_until(lambda: value(db, ended, status))
                return value(db, ended, status)

        server.settings = {
            "shared_preload_libraries": "pg_cron",
            "cron.host": server.directory,
            "cron.use_background_workers": in_worker,
        }
        server.initdb()
        server.start()
        with server.connect() as db:
            db.execute(HISTORIES)
            assert len(db.execute(alert).fetchall()) == 2
            # A schedule's finest unit is a minute, but this one runs at every start.
            db.execute(job.replace("0 2 * * *", "@reboot"))

        message = run_job("failed")
        assert "could not merge: public.a_history" in message
        assert "secret" not in message
        with server.connect() as db:
            assert value(db, "SELECT count(*) FROM b_history") == 1
            assert [row[0] for row in db.execute(alert)] == ["a_history"]
            db.execute("DELETE FROM tied WHERE v = 'b'")

        run_job("succeeded")
        with server.connect() as db:
            assert db.execute(alert).fetchall() == []

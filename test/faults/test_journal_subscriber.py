"""A subscription's writes fire no statement triggers, so the journal misses them."""

import pytest
from psycopg import errors

from support import Cluster
from support.editions import install
from support.ledger import wait_until

KEEP = """
CREATE TABLE log (id int, at date);
SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at', keep_past => 'forever')
"""


@pytest.mark.both_editions
def test_the_past_of_a_subscribed_target_is_refused(edition):
    with Cluster(settings={"wal_level": "logical"}) as server:
        server.initdb()
        server.start()
        with server.connect() as db:
            install(db, edition)
            db.execute(KEEP)
            db.execute("CREATE DATABASE origin")
            with server.connect("origin") as origin:
                origin.execute("CREATE TABLE h (id int, valid_from date)")
                origin.execute("CREATE PUBLICATION feed FOR TABLE h")
                origin.execute("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
                db.execute(f"""CREATE SUBSCRIPTION feed CONNECTION '{server.dsn("origin")}'
                               PUBLICATION feed WITH (create_slot = false, copy_data = false)""")
                origin.execute("INSERT INTO h VALUES (1, '2025-03-01')")
            wait_until(lambda: db.execute("SELECT FROM h").rowcount)
            for call in ("known_at(NULL::h, '2020-01-01')", "journal(NULL::h)"):
                with pytest.raises(errors.ObjectNotInPrerequisiteState, match="subscription"):
                    db.execute(f"SELECT * FROM scd2.{call}")

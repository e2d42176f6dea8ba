"""The tour of "make demo" shows what it says."""

from support import ROOT, run


def test_demo_mends_the_past_and_joins_it_to_a_second_history(dsn, db):
    run("psql", "-X", dsn, "-f", ROOT / "tools/demo.sql")

    runs = db.execute("SELECT inserted, updated, deleted FROM scd2.runs ORDER BY run_id")
    assert runs.fetchall() == [(3, 0, 0), (1, 2, 0), (0, 0, 0), (5, 0, 0)]

    versions = db.execute("SELECT customer_sk, email, city FROM dim_customer ORDER BY 1")
    assert versions.fetchall() == [
        (1, "ada@example.com", "Oslo"),
        (2, "ada@example.com", "Lima"),
        (3, "bob@example.com", "Riga"),
        (4, "ada@example.com", "Bonn"),
    ]

    agents = db.execute("SELECT agent FROM customer_agents ORDER BY customer_id, valid_from")
    assert [agent for (agent,) in agents] == ["Kim", "Kim", "Sam", "Max", "Max"]

"""Links need tables on one server."""

from citus.calls import define, refused

LINK = "CALL scd2.link('sales', '{}', at => 'at', columns => 'v')"


def test_links_are_refused(db):
    db.execute("CREATE TABLE sales (id int, at timestamptz, v int)")
    define(db)
    with refused("0A000", 'Citus table "history"'):
        db.execute(LINK.format("history"))

    # Facts that are distributed after they were linked.
    db.execute("CREATE TABLE plain AS SELECT 1 AS id, now() AS at, 1 AS v")
    define(db, "here", source="plain")
    db.execute(LINK.format("here"))
    db.execute("SELECT create_distributed_table('sales', 'id')")
    with refused("0A000", 'Citus table "sales"'):
        db.execute("CALL scd2.merge('here')")
    db.execute("CALL scd2.unlink('sales')")
    db.execute("CALL scd2.merge('here')")

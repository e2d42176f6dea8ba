"""Definitions of periods from release 0.2.0, which had no option prune."""

import pytest
from psycopg import errors

from support import ROOT, install
from support.releases import RELEASES

STORE = """
    CREATE TABLE log AS SELECT id, 'a' AS v, date '2025-03-01' AS at FROM generate_series(1, 3) id;
    SELECT scd2.define('h', source => 'log', key => 'id', updated_at => 'at');
    CALL scd2.merge('h');
    SELECT scd2.create_timeline('line', 'h', 'v');
    CREATE TABLE plain AS TABLE h"""
SOURCES = {
    "of_table": "source => 'plain'",
    "of_timeline": "source => 'line'",
    "of_target": "source => 'h'",
    "of_query": "source_query => 'SELECT id, v, valid_from, valid_to FROM h'",
}


@pytest.mark.parametrize("step", ["upgrade", "move"])
def test_prune_is_false_unless_only_targets_are_read(login, admin, step):
    db = login("installer")
    db.execute((RELEASES / "scd2-portable--0.2.0.sql").read_text())
    db.execute(STORE)
    for target, source in SOURCES.items():
        db.execute(f"""SELECT scd2.define('{target}', {source}, key => 'id', strategy => 'periods',
                                          updated_at => 'valid_from', valid_until => 'valid_to');
                       CALL scd2.merge('{target}')""")
    if step == "upgrade":
        install(db, "portable")
    else:
        admin.execute((ROOT / "src/portable/move-to-extension.sql").read_text())

    db.execute("DELETE FROM h WHERE id = 1; DELETE FROM plain WHERE id = 1")
    db.execute("SELECT scd2.set_option('of_table', 'on_tie', 'pick')")
    for target, keys in (("of_table", 3), ("of_timeline", 2)):
        db.execute("CALL scd2.merge(%s)", [target])
        assert db.execute(f"SELECT count(*) FROM {target}").fetchone() == (keys,)
    for target in ("of_target", "of_query"):
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has no period"):
            db.execute("CALL scd2.merge(%s)", [target])

"""The views that release 0.2.0 made follow their target, in either edition of today's."""

import pytest

from support import ROOT, install
from support.ledger import value
from support.releases import RELEASES

STORE = """
SET TimeZone = 'UTC';
CREATE TABLE orders AS SELECT 1 AS id, 'a'::varchar(3) AS v, date '2025-03-01' AS at;
CREATE TABLE notes AS SELECT 1 AS id, 'n' AS note, date '2025-03-02' AS at;
SELECT scd2.apply(scd2.define('h', source => 'orders', key => 'id', updated_at => 'at',
                              check_cols => '*')),
       scd2.apply(scd2.define('n', source => 'notes', key => 'id', updated_at => 'at'));
SELECT scd2.create_views('h'), scd2.create_timeline('line', 'h, n', 'v, note');
COMMENT ON VIEW line IS 'mine'
"""
CHANGE = """
ALTER TABLE orders ADD w int, ALTER v TYPE text;
INSERT INTO orders VALUES (1, 'longer', '2025-03-04', 7);
SELECT scd2.apply('h');
SELECT scd2.set_option('h', 'valid_to_offset', '1 day'::text, force => true);
ALTER TABLE notes RENAME note TO remark;
CALL scd2.rename_column('n', 'note', 'remark')
"""


@pytest.mark.parametrize("step", ["upgrade", "move"])
def test_they_follow(login, admin, step):
    db = login("installer")
    db.execute((RELEASES / "scd2-portable--0.2.0.sql").read_text())
    db.execute(STORE)
    install(db, "portable")
    if step == "move":
        admin.execute((ROOT / "src/portable/move-to-extension.sql").read_text())

    changes = "SELECT count(*) FROM scd2.changes((SELECT l FROM line l LIMIT 0))"
    assert value(db, changes) == 2
    db.execute(CHANGE)
    assert db.execute("SELECT v, w FROM h_current").fetchall() == [("longer", 7)]
    assert value(db, "SELECT v FROM h_as_of('2025-03-03')") == "a"
    line = "SELECT v, remark, extract(day FROM valid_to) FROM line ORDER BY valid_from"
    assert db.execute(line).fetchall() == [("a", None, 2), ("a", "n", 4), ("longer", "n", None)]
    assert len(db.execute("TABLE line").description) == 5

    db.execute("SELECT scd2.create_views('h')")
    assert value(db, "SELECT v FROM h_at(1, '2025-03-03')") == "a"

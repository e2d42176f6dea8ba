"""Targets with PostgreSQL 18's virtual generated columns."""

import pytest
from psycopg import errors

TABLES = """
CREATE TABLE log AS SELECT 1 AS id, 'a' AS v, date '2025-03-01' AS at;
CREATE TABLE dim (LIKE log, valid_from date, valid_to date,
                  label text GENERATED ALWAYS AS (upper(v) || (valid_to IS NULL)) VIRTUAL NOT NULL
                             CHECK (label <> 'BADtrue'));
SELECT scd2.define('dim', source => 'log', key => 'id', updated_at => 'at', keep_undo => 1);
SELECT scd2.apply('dim');
INSERT INTO log VALUES (1, 'b', '2025-03-02')
"""


@pytest.fixture
def dim(db):
    if db.info.server_version < 180000:
        pytest.skip("needs PostgreSQL 18")
    db.execute(TABLES)
    return db


def test_previews_show_them(dim):
    diff = "SELECT action, (version).label, (stored).label FROM scd2.diff(NULL::dim) ORDER BY 1"
    assert dim.execute(diff).fetchall() == [
        ("insert", "Btrue", None),
        ("update", "Afalse", "Atrue"),
    ]
    versions = "SELECT label FROM scd2.snapshot_range(NULL::dim, '2025-03-01', '2025-04-01')"
    assert sorted(dim.execute(versions)) == [("Afalse",), ("Btrue",)]


def test_runs_and_undo_heed_their_constraints(dim):
    dim.execute("CALL scd2.merge('dim')")
    assert sorted(dim.execute("SELECT label FROM dim")) == [("Afalse",), ("Btrue",)]
    dim.execute("CALL scd2.undo('dim')")
    assert dim.execute("SELECT label FROM dim").fetchall() == [("Atrue",)]
    for v, error in [("bad", errors.CheckViolation), (None, errors.NotNullViolation)]:
        dim.execute("UPDATE log SET v = %s WHERE at = '2025-03-02'", [v])
        with pytest.raises(error):
            dim.execute("CALL scd2.merge('dim')")

"""Dimensions, periods and the checks of doubtful input work on shards as on one server."""

import pytest

from citus.calls import define, refused, value

FEED = """
    SELECT id, make_date(2025, 1, day)::timestamptz, nullif((id + day) / 3 % 3, 0),
           nullif(id * day % 4, 0), nullif((id + day) % 5, 0), (id + day) % 11 = 0,
           make_date(2024, 12, id), make_date(2025, 1, day + id % 4)
    FROM generate_series(1, 20) id, generate_series(1, 12) day WHERE (id + day) % 7 <> 0
"""
FORM = {
    "valid_to_offset": "1 ms",
    "flag_values": "Y,N",
    "hard_deletes": "new_record",
    "deleted_when": "gone",
    "column_names": '{"is_current": "live", "version_number": "n", "scd_id": "scd_id"}',
}
DIMENSION = FORM | {"overwrite_cols": "email", "update_cols": "points", "first_valid_from": "born"}
RANGES = ["'2025-01-09'", "'2025-01-01', '2025-01-04'", "'2025-01-04', '2025-01-09'"]


@pytest.mark.parametrize(
    ("options", "runs"),
    [
        (DIMENSION | {"check_cols": "v", "partial_cols": "v, email, points"}, RANGES),
        (DIMENSION | {"check_cols": "v", "strategy": "dumps", "max_delete_fraction": 1}, RANGES),
        (DIMENSION | {"check_cols": "v", "strategy": "check"}, ["as_of => '2025-02-01'"]),
        (FORM | {"check_cols": "v", "strategy": "periods", "valid_until": "ends"}, ["NULL"]),
    ],
    ids=["log", "dumps", "check", "periods"],
)
def test_shards_give_the_rows_of_one_server(db, options, runs):
    db.execute(
        "CREATE TABLE local (id int, at timestamptz, v int, email int, points int, gone boolean,"
        " born date, ends timestamptz); CREATE TABLE feed (LIKE local)"
    )
    db.execute("SELECT create_distributed_table('feed', 'id')")
    for source in ("local", "feed"):
        db.execute(f"INSERT INTO {source} {FEED}")
        define(db, f"{source}_h", source=source, **options)
        for run in runs:
            db.execute(f"CALL scd2.merge('{source}_h', {run})")

    rows = {s: db.execute(f"TABLE {s}_h ORDER BY id, n").fetchall() for s in ("local", "feed")}
    assert len(rows["local"]) > 15
    assert rows["feed"] == rows["local"]
    assert db.execute("SELECT * FROM scd2.verify('feed_h')").fetchall() == []
    assert value(db, f"SELECT count(*) FROM scd2.diff(NULL::feed_h, {runs[-1]})") == 0


def test_truncated_when_is_refused(db):
    with refused("0A000", "truncated_when is not supported"):
        define(db, truncated_when="id IS NULL")


def test_delete_scope_is_refused(db):
    with refused("0A000", "delete_scope is not supported"):
        define(db, strategy="dumps", delete_scope="id")


def test_a_renamed_column_is_refused(db):
    define(db, check_cols="*")
    db.execute("CALL scd2.merge('history')")
    db.execute("ALTER TABLE log RENAME v TO w")
    with refused("55000", "may have been renamed", "rename_column"):
        db.execute("CALL scd2.merge('history')")
    db.execute("CALL scd2.rename_column('history', 'v', 'w')")
    assert value(db, "SELECT inserted + updated + deleted FROM scd2.apply('history')") == 0


def test_doubtful_rows_are_reported_from_the_shards(db):
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    define(db, deleted_when="v < 0")
    db.execute("CALL scd2.merge('history')")

    db.execute("INSERT INTO log SELECT id, NULL, 0 FROM generate_series(1, 20) id")
    with refused("22004", "is null in a source row"):
        db.execute("CALL scd2.merge('history')")
    db.execute("SELECT scd2.set_option('history', 'lookback', '1 day')")
    db.execute("CALL scd2.merge('history', force => true)")
    assert any(text.startswith("20 source rows were left out") for text in warnings)

    db.execute("UPDATE log SET v = -1 WHERE id = 3 AND v = 5")
    with refused("55000", "would erase its version", "timestamp"):
        db.execute("CALL scd2.merge('history')")

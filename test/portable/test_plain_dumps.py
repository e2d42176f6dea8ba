"""A first load of plain dumps has a statement of its own, which keeps 62 dumps to a word."""

import pytest


@pytest.mark.parametrize("hard_deletes", ["ignore", "invalidate", "new_record"])
@pytest.mark.parametrize(
    ("count", "step"), [(1, "1 day"), (62, "1 day"), (63, "1 us"), (130, "1 h")]
)
def test_it_gives_the_rows_of_the_general_statement(ada, count, step, hard_deletes):
    # Keys change at their own pace, and each but the last misses one dump near the word's end.
    ada.execute(f"""
        CREATE TABLE dumps AS
        SELECT id, n / (20 * id) AS v, timestamptz '2025-01-01' + n * interval '{step}' AS at
        FROM generate_series(0, {count - 1}) n, generate_series(1, 7) id
        WHERE n <> 58 + id OR id = 7""")
    histories = []
    # Only the general statement can pick among ties.
    for on_tie in ("error", "pick"):
        ada.execute(f"""
            SELECT scd2.define('h_{on_tie}', source => 'dumps', key => 'id', updated_at => 'at',
                               strategy => 'dumps', grain => 'none', on_tie => '{on_tie}',
                               hard_deletes => '{hard_deletes}');
            CALL scd2.merge('h_{on_tie}')""")
        histories.append(ada.execute(f"TABLE h_{on_tie} ORDER BY id, valid_from").fetchall())
    assert histories[0] == histories[1] != []

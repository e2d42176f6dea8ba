"""The examples of docs/scaling.md run."""

import re

from citus.calls import value
from support import ROOT


def test_examples(db):
    page = (ROOT / "docs/scaling.md").read_text()
    for block in re.findall(r"^```sql\n(.*?)^```", page, re.S | re.M):
        for statement in block.split(";\n")[:-1]:
            db.execute(statement)
    assert value(db, "SELECT count(*) FROM meter_history_open") == 100
    assert value(db, "SELECT count(*) FROM meter_history") == 300
    assert value(db, "SELECT count(*) FROM big_history") == 300

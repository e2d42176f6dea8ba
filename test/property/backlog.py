"""What a changing source leaves to be merged, before the first promise applies."""

from collections.abc import Sequence
from datetime import datetime

from property import reference
from property.model import BEGINNING, END, Definition, Key, Row, Run
from property.reference import Chains


def needing_prune(d: Definition, old: Sequence[Row], new: Sequence[Row]) -> set[Row]:
    """The old rows that were removed or moved, or that no longer supply a value."""

    def silent(row: Row) -> set[str]:
        return set() if d.deletes(row) else set(d.unchanged(row))

    now = {(d.key(row), d.rank(row)): row for row in new}
    successors = {row: now.get((d.key(row), d.rank(row))) for row in old}
    return {row for row, new in successors.items() if not new or silent(new) - silent(row)}


class Backlog:
    """The buckets of each key that must be merged before its chain has to equal a rebuild."""

    def __init__(self, definition: Definition, keys: set[Key]) -> None:
        self.definition = definition
        self.keys = keys
        self.rows: Sequence[Row] = ()
        self.needs_prune: dict[tuple[Key, datetime], bool] = {}
        # First dumps that their source has lost, and that count until a prune reads them anew.
        self.remembered: set[datetime] = set()
        # Whether a source's first dump has ever moved, which decides what dumps are complete.
        self.moved = False
        self.limit = BEGINNING

    def load(self, rows: Sequence[Row]) -> None:
        d = self.definition
        left = needing_prune(d, self.rows, rows)
        old, new = ({(row, row.source) for row in state} for state in (self.rows, rows))
        changed = [(d.key(row), d.calendar.start(row.at), row in left) for row, _ in old ^ new]
        if d.strategy == "dumps":
            # One row changes its dump for every key, and can make it a missed one.
            buckets = {(bucket, gone) for _, bucket, gone in changed}
            was, now = (reference.complete_dumps(d, state) for state in (self.rows, rows))
            shrunk = {d.calendar.start(row.at) for row, _ in old - new}
            buckets |= {(bucket, True) for bucket in shrunk if bucket in was and bucket not in now}
            changed = [(key, *bucket) for key in self.keys for bucket in buckets]
            self._note_first_dumps(rows)
        for key, bucket, gone in changed:
            self.needs_prune[key, bucket] = gone or self.needs_prune.get((key, bucket), False)
        self.rows = rows

    def _note_first_dumps(self, rows: Sequence[Row]) -> None:
        if self.definition.source != "pair" or not self.rows:
            return
        was, now = (reference.first_deliveries(self.definition, s) for s in (self.rows, rows))
        self.moved |= was != now
        self.remembered |= {at for source, at in was.items() if now.get(source, END) > at}

    def merged(self, run: Run) -> None:
        d = self.definition
        start, end = run.range(d.calendar)
        read_anew = {at for at in self.remembered if start <= at < end}
        if read_anew and run.prune and not run.key_filter:
            self.remembered -= read_anew
            # Dumps that were missed for lack of that source are complete now.
            for bucket in reference.complete_dumps(d, self.rows):
                for key in self.keys if bucket > min(read_anew) else ():
                    self.needs_prune.setdefault((key, bucket), False)
        for (key, bucket), prune in list(self.needs_prune.items()):
            if start <= bucket < end and run.admits(d, key) and run.prune >= prune:
                del self.needs_prune[key, bucket]

    def waiting(self) -> set[Key]:
        if self.remembered:
            return self.keys
        return {key for key, bucket in self.needs_prune if bucket >= self.limit}

    def settled(self, chains: Chains) -> Chains:
        waiting = self.waiting()
        return {key: chain for key, chain in chains.items() if key not in waiting}

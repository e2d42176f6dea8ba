"""A user who only ever calls a bare merge, whatever happens to the source, and what that must give.

Each strategy has a kind of User, who knows how such a source changes and what the history is then.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from random import Random

import psycopg

from property import generators, periods, reference
from property.backlog import needing_prune
from property.buckets import DAY, Calendar
from property.feeds import UPHEAVALS, Feed
from property.model import BEGINNING, END, KEY_FILTERS, Row, Run
from property.promises import assert_same, assert_verified
from property.reference import Chains
from property.tables import TARGET


class User:
    """The habit says what becomes of merged rows: the source keeps, trims or empties them."""

    # Words of the refusals that docs/errors.md gives for such a source.
    refusals: tuple[str, ...] = ()

    def __init__(self, feed: Feed, habit: str, rng: Random, counts: Counter[str]) -> None:
        self.feed, self.habit, self.rng, self.counts = feed, habit, rng, counts
        self.d = d = feed.definition
        # The times span several days, also where the buckets are shorter.
        grain = "day" if d.calendar.grain in ("none", "minute", "hour") else d.calendar.grain
        self.times = generators.instants(replace(d, calendar=Calendar(grain, d.calendar.zone)))
        self.pool = {**generators.pools(d, (1, 1, 2, None)), "at": self.times}
        self.pool["part"] = (*self.pool["part"][:1] * 9, None)
        self.now = 0  # a position in times, around which most new rows lie

    def change(self, slowly: bool) -> None:
        """Write to the source once."""
        raise NotImplementedError

    def drop_merged_rows(self) -> None:
        """Follow the habit, right after a merge."""

    def before_run(self) -> None:
        """Keep the source within the limits that the manual names."""

    def cure(self) -> None:
        """Do what the hint of a refusal says."""
        raise NotImplementedError

    def note(self, run: Run) -> None:
        """A run has been committed, and stays."""
        raise NotImplementedError

    def check(self) -> None:
        """Compare the target with the reference, after a bare merge."""
        raise NotImplementedError

    def run(self, key_filter: str | None = None) -> Run:
        return Run(key_filter=key_filter)

    def row(self, **fixed: object) -> Row:
        drawn = {name: self.rng.choice(values) for name, values in self.pool.items()}
        if self.rng.random() < 0.6:
            drawn["at"] = self.rng.choice(self.times[max(self.now - 2, 0) : self.now + 2])
        return Row(**drawn | fixed)

    def place(self, row: Row) -> object:
        """Two different rows in one place would tie."""
        return self.d.key(row), self.d.rank(row)

    def unplaced(self, rows: Sequence[Row]) -> list[Row]:
        """Those of the rows that tie with none of the source, committed or not."""
        taken = {*map(self.place, self.feed.rows + (self.feed.held[1] if self.feed.held else []))}
        return [row for at, row in {self.place(r): r for r in rows}.items() if at not in taken]

    def attempt(self, run: Run) -> bool | None:
        """Merge, and return whether that wrote. A refusal gives None, and must change nothing."""
        before = self.feed.stored(), self.feed.progress()
        self.counts["runs"] += 1
        try:
            return any(self.feed.apply(run))
        except psycopg.Error as error:
            refusal = next((words for words in self.refusals if words in str(error)), None)
            if refusal is None:
                raise
        self.counts["refused"] += 1
        self.counts[refusal] += 1
        if self.feed.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            assert (self.feed.stored(), self.feed.progress()) == before, "a refused run wrote"
        return None

    def edit(self) -> None:
        if self.rng.random() < 0.4:
            self.feed.commit()
        self.change(slowly=self.feed.held is None and self.rng.random() < 0.25)

    def stray_run(self) -> None:
        """A run that must hide nothing from the next."""
        self.before_run()
        kind = self.rng.choice(
            ["rolled back", "filtered", "ranged", *["undone"] * (self.d.keep_undo > 0)]
        )
        if kind == "rolled back":
            self.feed.execute("BEGIN")
            self.attempt(self.run())
            self.feed.execute("ROLLBACK")
        elif kind == "filtered":
            self.filtered_run(self.run(self.rng.choice(list(KEY_FILTERS)[:3])))
        elif kind == "ranged":
            self.ranged_run()
        else:
            self.undone_run()

    def ranged_run(self) -> None:
        """A run on a range, if the strategy has those."""

    def filtered_run(self, run: Run) -> None:
        if self.attempt(run) is not None:
            self.note(run)

    def undone_run(self) -> None:
        before = self.feed.chains()
        wrote = self.attempt(run := self.run())
        if wrote:
            self.feed.execute(f"CALL scd2.undo('{TARGET}')")
            assert_same(self.feed.chains(), before, "after undo, the target")
        elif wrote is not None:
            self.note(run)

    def play(self, turns: int) -> None:
        for turn in range(turns):
            self.now = len(self.times) * (turn + 1) // (turns + 1)
            self.edit()
            for _ in range(self.rng.randrange(4)):
                self.rng.choice([self.edit, self.edit, self.stray_run, self.upheave])()
            self.before_run()
            if self.attempt(run := self.run()) is None:
                self.cure()
                self.feed.apply(run := self.run())
            self.note(run)
            self.check()
            if self.habit != "keeps" and self.feed.held is None:
                self.drop_merged_rows()
        assert_verified(self.feed)

    def upheave(self) -> None:
        self.feed.upheave(self.rng.choice(UPHEAVALS))


class LogUser(User):
    """Rows come late, twice or corrected. Under prune, some are also taken back."""

    refusals = (
        "a late row cannot be placed",
        "cannot tell whether",
        "cannot tell the partial_cols",
        "cannot tell the update_cols",
        "cannot tell the value of column",
    )

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.known: dict[object, Row] = {}  # every row that a run has seen, as it last saw it
        self.copies: Counter[object] = Counter()  # the most that the source had in each place
        self.most: Counter[datetime] = Counter()  # of each day's rows
        self.last_whole: dict[datetime, set[object]] = {}  # a day's places, when none was gone
        self.has_lost_rows = False
        self.trimmed_before = BEGINNING

    def change(self, slowly: bool) -> None:
        feed, rng = self.feed, self.rng
        kind = rng.choice(["add"] * 4 + ["repeat", "correct", "correct", "revert"])
        if feed.prune and rng.random() < 0.3:
            kind = "remove"
        if kind == "add" or not feed.rows or feed.held:
            rows = self.unplaced([self.row() for _ in range(rng.randint(1, 5))])
            feed.write([], [row for row in rows if self.may_follow(row)], slowly)
            return
        old = rng.choice(feed.rows)
        if kind == "repeat":
            feed.write([], [rng.choice([old, *filter(self.is_gone, self.known.values())])], slowly)
        elif kind == "remove":
            # The oldest rows would seem to have been trimmed.
            is_oldest = not any(self.trimmed_before <= r.at < self.bucket(old) for r in feed.rows)
            if not is_oldest:
                feed.write(feed.copies(old), [], slowly)
        else:
            new = self.row(id=old.id, part=old.part, at=old.at, seq=old.seq)
            new = self.known.get(self.place(old), new) if kind == "revert" else new
            if self.may_follow(new, old):
                feed.write(copies := feed.copies(old), [new] * len(copies), slowly)

    def ranged_run(self) -> None:
        """Merge a late row's bucket while another row of its key has a slip. Then mend that."""
        feed, d = self.feed, self.d
        if self.habit != "keeps" or d.strategy != "log" or feed.held or not feed.rows:
            return
        old = self.rng.choice(feed.rows)
        slip = replace(old, v=self.row().v or old.v, login=self.row().login, email=self.row().email)
        late = self.unplaced([self.row(id=old.id, part=old.part)])
        if not late or self.bucket(late[0]) == self.bucket(old) or not self.may_follow(old, slip):
            return
        if self.place(old) not in self.known or not self.may_follow(late[0]):
            return
        copies = feed.copies(old)
        feed.write(copies, [slip] * len(copies))
        feed.write([], late)
        start = self.bucket(late[0])
        self.attempt(Run(start, d.calendar.end(start)))
        self.known |= {self.place(row): row for row in feed.rows if self.bucket(row) == start}
        feed.write([slip] * len(copies), copies)

    def bucket(self, row: Row) -> datetime:
        return self.d.calendar.start(row.at)

    def day(self, row: Row) -> datetime:
        return Calendar("day", self.d.calendar.zone).start(row.at)

    def is_gone(self, row: Row) -> bool:
        return bool(self.unplaced([row]))

    def may_follow(self, new: Row, old: Row | None = None) -> bool:
        """To take back a partial value or a whole version is to remove it, which needs a prune."""
        d = self.d
        return not any(
            needing_prune(d, [row], [new]) or (d.deletes(new) and not d.deletes(row))
            for row in (old, self.known.get(self.place(new)))
            if row and not (self.feed.prune and self.habit == "keeps")
        )

    def drop_merged_rows(self) -> None:
        feed, rows = self.feed, self.feed.rows
        limit = self.rng.choice(self.times[: self.now + 1])
        if self.habit == "empties":
            feed.empty()
        elif not feed.prune:
            feed.write([row for row in rows if row.at < limit], [])
        elif kept := [
            row.at for row in rows if self.bucket(row) >= max(limit, self.trimmed_before)
        ]:
            # A prune tells trimming from removal by the oldest row, before a late one hides that.
            self.trimmed_before = min(kept)
            feed.write([row for row in rows if row.at < self.trimmed_before], [])
            feed.apply(self.run())
        self.has_lost_rows |= rows != feed.rows

    def put_back(self, rows: Iterable[Row]) -> None:
        self.feed.commit()
        gone = self.unplaced(list(rows))
        wanted = Counter({row: self.copies[self.place(row)] for row in gone})
        for row in dict.fromkeys(self.feed.rows):
            wanted[row] = self.copies[self.place(row)] - self.feed.rows.count(row)
        self.feed.write([], list(wanted.elements()))

    def cure(self) -> None:
        self.put_back(self.known.values())

    def before_run(self) -> None:
        while self.has_lost_rows and (unseen := self.unseen_losses()):
            if self.feed.held:
                self.feed.commit()
            else:
                self.put_back(unseen)

    def unseen_losses(self) -> list[Row]:
        """Gone rows of a day that is as full and long as ever, with some of its old rows back.

        No record of a fixed size tells that from a day that has only grown.
        """
        found = []
        committed = {*map(self.place, self.feed.rows)}
        for gone in (row for place, row in self.known.items() if place not in committed):
            day = self.day(gone)
            had = [row.at for row in self.known.values() if self.day(row) == day]
            has = [row.at for row in self.feed.rows if self.day(row) == day]
            is_full = len(has) >= self.most[day] and min(has) <= min(had) and max(has) >= max(had)
            if is_full and self.last_whole.get(day, set()) & committed:
                found += [gone] * (gone.at < self.trimmed_before or not self.feed.prune)
        return found

    def note(self, run: Run) -> None:
        d, rows = self.d, self.feed.rows
        if self.feed.prune:
            self.known = {
                place: row
                for place, row in self.known.items()
                if row.at < self.trimmed_before or not run.admits(d, d.key(row))
            }
        self.copies |= Counter(map(self.place, rows))
        self.most |= Counter(self.day(row) for row in rows if run.admits(d, d.key(row)))
        self.known |= {self.place(row): row for row in rows if run.admits(d, d.key(row))}
        present = {*map(self.place, rows)}
        for day in {*map(self.day, rows)}:
            places = {place for place, row in self.known.items() if self.day(row) == day}
            if places <= present:
                self.last_whole[day] = places

    def check(self) -> None:
        assert_same(self.feed.chains(), reference.rebuild(self.d, list(self.known.values())))


class DumpsUser(LogUser):
    """Whole dumps come late, twice or corrected."""

    refusals = (
        "a late row cannot be placed",
        "cannot tell how long a late change",
        "cannot tell the update_cols",
    )

    def change(self, slowly: bool) -> None:
        feed, rng = self.feed, self.rng
        at = self.row().at
        bucket = self.d.calendar.start(at)
        old = [row for row in feed.rows if self.bucket(row) == bucket]
        if feed.held and (old or bucket in map(self.bucket, feed.held[1])):
            feed.commit()
            return
        if old and rng.random() < 0.3:
            feed.write([], old, slowly)
            return
        # A dump that comes again has its old instant.
        at = max(
            (r.at for r in [*old, *self.known.values()] if self.bucket(r) == bucket), default=at
        )
        new = [self.row(id=id, at=at, seq=None) for id in (1, 2, 3) if rng.random() < 0.75]
        if self.d.hard_deletes == "ignore":
            # A missing key says nothing then, so it takes nothing back.
            had = [r for r in [*self.known.values(), *old] if self.bucket(r) == bucket]
            new = list({self.d.key(row): row for row in [*had, *new]}.values())
        if new and not self.looks_trimmed(new):
            feed.write(old, new, slowly)

    def check(self) -> None:
        got, wanted = self.feed.chains(), reference.rebuild(self.d, list(self.known.values()))
        if self.has_lost_rows and self.d.tracked:
            got, wanted = self.tracked(got), self.tracked(wanted)
        assert_same(got, wanted)

    def tracked(self, chains: Chains) -> Chains:
        """A version that begins with a gone dump has the untracked values of an earlier one."""
        d, found = self.d, {}
        for key, chain in chains.items():
            events = list(reference.stored_events(chain))
            for place, event in enumerate(events):
                if event.row:
                    values = dict(zip(d.tracked, d.values(event.row), strict=True))
                    events[place] = replace(event, row=Row(key[0], None, part=key[1], **values))
            found[key] = reference.link(d, events)
        return found

    def looks_trimmed(self, new: Sequence[Row]) -> bool:
        """Whether the oldest dump would come again, on a day that has fewer rows than it had."""
        bucket, day = self.bucket(new[0]), self.day(new[0])
        others = [row for row in self.feed.rows if self.bucket(row) != bucket]
        if any(row.at < bucket for row in others):
            return False
        had = [row for row in self.known.values() if self.day(row) == day]
        has_lost = any(self.bucket(row) != bucket and self.is_gone(row) for row in had)
        most = max(self.most[day], sum(self.day(row) == day for row in self.feed.rows))
        rows = len(new) + sum(self.day(row) == day for row in others)
        return bucket in map(self.bucket, had + self.feed.rows) and (has_lost or rows < most)

    def unseen_losses(self) -> list[Row]:
        """Dumps that are gone from between others of their day, where instants are not enough."""
        if self.d.hard_deletes != "ignore" and not self.d.update_cols:
            return []
        return [
            gone
            for gone in self.gone_dumps()
            if len({row.at < gone.at for row in self.feed.rows if self.day(row) == self.day(gone)})
            > 1
        ]

    def gone_dumps(self) -> list[Row]:
        present = {*map(self.bucket, self.feed.rows)}
        return [row for row in self.known.values() if self.bucket(row) not in present]

    def filtered_run(self, run: Run) -> None:
        # The next bare merge reads the same buckets, and a dump counts only as a whole.
        self.attempt(run)

    def cure(self) -> None:
        self.feed.commit()
        self.put_back(self.gone_dumps())

    def note(self, run: Run) -> None:
        present = {*map(self.bucket, self.feed.rows)}
        self.known = {at: row for at, row in self.known.items() if self.bucket(row) not in present}
        super().note(run)


class PeriodsUser(User):
    """Periods come late, twice or corrected. The option prune is set once a refusal asks for it."""

    refusals = ("the source has no period for", "would drop the stored version", "source is empty")
    chains: Chains

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.chains = {}
        # Gaps of a day, or of a moment, would look like inclusive ends.
        self.times = [self.d.storable(self.d.around + days * DAY) for days in range(-15, 15, 3)]
        self.pool["at"] = self.times

    def row(self, **fixed: object) -> Row:
        row = super().row(**fixed)
        later = [at for at in self.times if at > row.at]
        return replace(row, until=self.rng.choice([*later[:4], None, END]))

    def change(self, slowly: bool) -> None:
        feed, rng = self.feed, self.rng
        if not feed.rows or feed.held or rng.random() < 0.6:
            feed.write([], self.unplaced([self.row() for _ in range(rng.randint(1, 4))]), slowly)
            return
        old = rng.choice(feed.rows)
        new = self.row(id=old.id, part=old.part, at=old.at, seq=old.seq)
        feed.write(*rng.choice([([], [old]), (feed.copies(old), [new])]), slowly)

    def drop_merged_rows(self) -> None:
        if self.habit == "empties":
            self.feed.empty()
        else:
            limit = self.rng.choice(self.times[: self.now + 1])
            self.feed.write([row for row in self.feed.rows if (row.until or END) <= limit], [])

    def cure(self) -> None:
        if self.feed.prune is None:
            self.feed.prune = self.rng.random() < 0.5
            self.feed.execute(f"SELECT scd2.set_option('{TARGET}', 'prune', '{self.feed.prune}')")
        self.feed.apply(run := self.run(), force=True)
        self.note(run)

    def note(self, run: Run) -> None:
        run = replace(run, prune=bool(self.feed.prune))
        self.chains = periods.merged(self.d, self.chains, self.feed.rows, run, self.times)

    def check(self) -> None:
        assert_same(self.feed.chains(), self.chains)


class StateUser(User):
    """Overwrites a table, with a clock that is not to be trusted."""

    refusals = ("source is empty",)
    chains: Chains

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.chains = {}

    def run(self, key_filter: str | None = None) -> Run:
        return Run(key_filter=key_filter, as_of=self.times[self.now])

    def place(self, row: Row) -> object:
        return self.d.key(row)

    def change(self, slowly: bool) -> None:
        feed, rng = self.feed, self.rng
        if not feed.rows or feed.held or rng.random() < 0.4:
            feed.write([], self.unplaced([self.row() for _ in range(3)]), slowly)
            return
        old = rng.choice(feed.rows)
        new = [self.row(id=old.id, part=old.part)] * (len(feed.rows) == 1 or rng.random() < 0.8)
        feed.write([old], new, slowly)

    def cure(self) -> None:
        self.feed.commit()
        self.feed.write([], self.unplaced([self.row()]))

    def note(self, run: Run) -> None:
        d = self.d
        seen = reference.observe(d, self.chains, self.feed.rows, run.as_of)
        self.chains = {key: chain for key, chain in self.chains.items() if not run.admits(d, key)}
        self.chains |= {key: chain for key, chain in seen.items() if run.admits(d, key)}

    def check(self) -> None:
        assert_same(self.feed.chains(), self.chains)


USERS = {
    "log": LogUser,
    "dumps": DumpsUser,
    "periods": PeriodsUser,
    "timestamp": StateUser,
    "check": StateUser,
}

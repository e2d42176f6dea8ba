"""Times the sides of a case in turn, and checks what each of them wrote."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import psycopg

from bench.data import Data, connect, execute, say
from bench.model import Case, Measurement, Outcome, Side
from bench.options import Options

# Without ROUNDS, a case gets as many of these rounds as fit in this time, and at least one.
MAX_ROUNDS = 5
SECONDS_PER_CASE = 20


@contextmanager
def watch_memory(pid: int, measurement: Measurement) -> Iterator[None]:
    """Sample a backend's private memory, for which the kernel keeps no peak."""
    done = threading.Event()

    def sample() -> None:
        with suppress(OSError):
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                measurement.private_bytes = max(measurement.private_bytes, int(found[1]) * 1024)

    def watch() -> None:
        while not done.wait(0.02):
            sample()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        sample()


class Runner:
    def __init__(self, data: Data, options: Options) -> None:
        self.data = data
        self.options = options
        self.expected: dict[str, list[tuple[object, ...]]] = {}

    def run(self, cases: Sequence[Case]) -> list[Outcome]:
        outcomes = []
        for case in cases:
            sides = [s for s in case.sides if s.role in (self.options.sides or [s.role])]
            if not sides or not re.search(self.options.cases, case.name):
                continue
            for side in sides:
                self.data.make(side.needs)
            for work_mem in self.options.work_mem:
                outcomes.append(self.measure(case, sides, work_mem))
                # These two use next to no work_mem.
                sides = [side for side in sides if side.role not in ("floor", "day_loop")]
        if not outcomes:
            names = "".join(f"\n  {case.name}" for case in cases)
            raise SystemExit(f"CASES and SIDES leave nothing to run. The cases are:{names}")
        return outcomes

    def measure(self, case: Case, sides: Sequence[Side], work_mem: str) -> Outcome:
        measurements = [Measurement(side) for side in sides]
        with ExitStack() as stack:
            # A backend for each side, so that none inherits another's memory.
            turns = [(m, stack.enter_context(connect())) for m in measurements]
            for _, db in turns:
                for setting in {"work_mem": work_mem, **case.settings}.items():
                    db.execute("SELECT set_config(%s, %s, false)", setting)

            spent = 0.0
            for number in range(1, (self.options.rounds or MAX_ROUNDS) + 1):
                for measurement, db in turns:
                    self.take_turn(db, measurement, f"{case.name}, {work_mem}")
                turns = [(m, db) for m, db in turns if m.side.role != "day_loop"]
                spent += sum(m.seconds[-1] for m, _ in turns)
                if not self.options.rounds and spent + spent / number > SECONDS_PER_CASE:
                    break
        return Outcome(case, work_mem, measurements)

    def take_turn(self, db: psycopg.Connection, measurement: Measurement, title: str) -> None:
        side = measurement.side
        title = f"{title}, {side.label or side.role}"
        execute(self.data.db, [*side.prepare, "CHECKPOINT"])
        with db.transaction(force_rollback=True) if side.rollback else nullcontext():
            with watch_memory(db.info.backend_pid, measurement):
                start = time.perf_counter()
                execute(db, side.run)
                elapsed = time.perf_counter() - start
                measurement.seconds.append(side.own_time() if side.own_time else elapsed)
            say(f"{title}: {measurement.seconds[-1]:.3f} s")
            if len(measurement.seconds) == 1:
                if side.note:
                    [(measurement.note,)] = db.execute(side.note)
                # Where it can, this stays out of the backend whose memory is watched.
                self.check(db if side.rollback else self.data.db, side, title)

    def check(self, db: psycopg.Connection, side: Side, title: str) -> None:
        if side.expected not in self.expected:
            self.expected[side.expected] = self.data.db.execute(side.expected).fetchall()
        result, expected = db.execute(side.result).fetchall(), self.expected[side.expected]
        if result != expected:
            raise SystemExit(f"{title}: wrong result\n  got      {result}\n  expected {expected}")

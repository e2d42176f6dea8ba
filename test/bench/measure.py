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
# These use next to no work_mem, so they run only at its first value.
ONCE = ("floor", "day_loop")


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


class WrongResult(Exception):
    """A side's two queries disagree."""


class Runner:
    """Measures cases. A side that fails is left out and remembered, and the others go on."""

    def __init__(self, data: Data, options: Options) -> None:
        self.data = data
        self.options = options
        self.expected: dict[str, list[tuple[object, ...]]] = {}
        self.failures: list[str] = []

    def run(self, case: Case) -> Iterator[Outcome]:
        """Yields an outcome for each work_mem."""
        sides = []
        for side in case.sides:
            with self.attempt(f"{case.name}, {side.label or side.role}"):
                self.data.use(side.edition)
                self.data.make(side.needs)
                sides.append(side)
        for work_mem in [case.work_mem] if case.work_mem else self.options.work_mem:
            outcome = self.measure(case, sides, work_mem)
            yield outcome
            sides = [m.side for m in outcome.measurements if m.side.role not in ONCE]

    @contextmanager
    def attempt(self, title: str) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, RuntimeError, WrongResult) as error:
            self.failures.append(f"{title}: {error}")
            say(f"FAILED {self.failures[-1]}")

    def measure(self, case: Case, sides: Sequence[Side], work_mem: str) -> Outcome:
        with ExitStack() as stack:
            # A backend for each side, so that none inherits another's memory.
            turns = [(Measurement(side), stack.enter_context(connect())) for side in sides]
            common = {"work_mem": work_mem, "statement_timeout": f"{self.options.time_limit}s"}
            for measurement, db in turns:
                for setting in {**common, **case.settings, **measurement.side.settings}.items():
                    db.execute("SELECT set_config(%s, %s, false)", setting)

            spent = 0.0
            for number in range(1, (self.options.rounds or MAX_ROUNDS) + 1):
                sound = []
                for measurement, db in turns:
                    side = measurement.side
                    title = f"{case.name}, {work_mem}, {side.role} {side.label}".rstrip()
                    with self.attempt(title):
                        if number == 1 or side.role != "day_loop":
                            self.take_turn(db, measurement, title)
                        sound.append((measurement, db))
                turns = sound
                spent += sum(m.seconds[-1] for m, _ in turns if m.side.role != "day_loop")
                if not self.options.rounds and spent + spent / number > SECONDS_PER_CASE:
                    break
        return Outcome(case, work_mem, [measurement for measurement, _ in turns])

    def take_turn(self, db: psycopg.Connection, measurement: Measurement, title: str) -> None:
        side = measurement.side
        self.data.use(side.edition)
        execute(self.data.db, [*side.prepare, "CHECKPOINT"])
        with db.transaction(force_rollback=True) if side.rollback else nullcontext():
            with watch_memory(db.info.backend_pid, measurement):
                start = time.perf_counter()
                execute(db, side.run)
                elapsed = time.perf_counter() - start
                measurement.seconds.append(side.own_time() if side.own_time else elapsed)
            say(f"{title}: {measurement.seconds[-1]:.3f} s")
            if len(measurement.seconds) == 1:
                if callable(side.note):
                    measurement.note = side.note()
                elif side.note:
                    [(measurement.note,)] = db.execute(side.note)
                # Where it can, this stays out of the backend whose memory is watched.
                self.check(db if side.rollback else self.data.db, side)

    def check(self, db: psycopg.Connection, side: Side) -> None:
        if side.expected not in self.expected:
            self.expected[side.expected] = self.data.db.execute(side.expected).fetchall()
        result, expected = db.execute(side.result).fetchall(), self.expected[side.expected]
        if result != expected:
            raise WrongResult(f"wrong result\n  got      {result}\n  expected {expected}")

"""The program behind tools/bench."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing

from bench import report
from bench.cases import select
from bench.chart import chart
from bench.data import Data, say
from bench.measure import Runner
from bench.model import Case, Outcome
from bench.options import Options
from support import ROOT


def load(cases: Sequence[Case], scale: float) -> None:
    """Makes the data that lasts as long as BENCH_DATA."""
    with closing(Data(scale, editions=())) as data:
        for case in cases:
            for side in case.sides:
                data.make(side.needs, only_kept=True)


def measure(cases: Sequence[Case], options: Options) -> list[Outcome]:
    """Prints the report, with as much as was measured if it is interrupted."""
    editions = {side.edition for case in cases for side in case.sides}
    outcomes = []
    with closing(Data(options.scale, editions)) as data:
        conditions, runner = report.conditions(data.db, options.scale), Runner(data, options)
        try:
            for case in cases:
                for outcome in runner.run(case):
                    outcomes.append(outcome)
                    if lines := report.summary(outcome):
                        say(lines)
        finally:
            print(conditions, report.tables(outcomes), sep="\n", end="", flush=True)
    if runner.failures:
        raise SystemExit("\n".join(["These sides failed:", *runner.failures]))
    return outcomes


def main() -> None:
    # Without the server of tools/with-server, libpq's defaults would lead to someone else's.
    if "SERVER_BINDIR" not in os.environ:
        raise SystemExit("run this through tools/bench")
    names, options = sys.argv[1:], Options.from_environment()
    cases = select(names, options)

    if options.rounds == 0:
        load(cases, options.scale)
    elif image := chart(measure(cases, options)):
        complete = options.complete and "compare" in names
        path = ROOT / ("docs" if complete else "build") / "benchmark.svg"
        path.write_text(image)
        say(f"The chart is in {path.relative_to(ROOT)}")


main()

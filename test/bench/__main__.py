"""The program behind tools/bench."""

import os
import sys

from bench import report
from bench.cases import all_cases
from bench.chart import chart
from bench.data import Data, connect, say
from bench.growth import growth_cases
from bench.measure import Runner
from bench.options import Options
from support import ROOT


def main() -> None:
    # Without the server of tools/with-server, libpq's defaults would lead to someone else's.
    if sys.argv[1:] not in (["compare"], ["growth"]) or "SERVER_BINDIR" not in os.environ:
        raise SystemExit("usage: tools/bench compare|growth")
    growth = sys.argv[1] == "growth"
    options = Options.from_environment()

    with connect() as db:
        cases = growth_cases(options.scale) if growth else all_cases()
        outcomes = Runner(Data(db, options.scale), options).run(cases)
        print(report.conditions(db, options.scale))
        db.execute("DROP SCHEMA run CASCADE")

    table = report.growth_table if growth else report.comparison_table
    print("\n".join(table(work_mem, outcomes) for work_mem in options.work_mem), end="")

    if image := chart(report.comparisons(outcomes)):
        path = ROOT / ("docs" if options.complete else "build") / "benchmark.svg"
        path.write_text(image)
        say(f"The chart is in {path.relative_to(ROOT)}")


main()

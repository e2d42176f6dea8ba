"""The cases, in groups. To add a group, add a module here with a list named CASES."""

import importlib
import pkgutil
import re
from collections.abc import Sequence
from dataclasses import replace

from bench.model import Case
from bench.options import Options

SUITES = ("compare", "growth", "peers")


def groups() -> dict[str, list[Case]]:
    """Merges come first, and then the other modules by name."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    names.sort(key=lambda name: (name != "merges", name))
    return {name: importlib.import_module(f"{__name__}.{name}").CASES for name in names}


def select(names: Sequence[str], options: Options) -> list[Case]:
    """The cases of these suites and groups, in that order, with the sides that were asked for."""
    known = groups()
    everything = [case for cases in known.values() for case in cases]
    known |= {suite: [case for case in everything if case.suite == suite] for suite in SUITES}
    if not names or not known.keys() >= set(names):
        raise SystemExit(f"usage: tools/bench NAME...\nThe names are: {', '.join(known)}")

    named = {case.name: case for name in names for case in known[name]}
    chosen = [
        replace(case, sides=sides)
        for case in named.values()
        if re.search(options.cases, case.name)
        and (sides := [side for side in case.sides if side.role in (options.sides or [side.role])])
    ]
    if not chosen:
        listed = "".join(f"\n  {name}" for name in named)
        raise SystemExit(f"CASES and SIDES leave nothing to run. The cases are:{listed}")
    return chosen

"""The cases of "make bench". To add some, add a module here with a list named CASES."""

import importlib
import pkgutil

from bench.model import Case


def all_cases() -> list[Case]:
    """Merges come first, and then the other modules by name."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    names.sort(key=lambda name: (name != "merges", name))
    return [case for name in names for case in importlib.import_module(f"{__name__}.{name}").CASES]

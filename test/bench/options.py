"""The variables that tools/bench describes."""

import os
import re
from dataclasses import dataclass

from bench.model import ROLES


@dataclass(frozen=True)
class Options:
    scale: float = 1
    cases: str = ""
    sides: tuple[str, ...] = ()
    work_mem: tuple[str, ...] = ("256MB", "4MB")
    rounds: int | None = None
    time_limit: int = 0

    @staticmethod
    def from_environment() -> "Options":
        def words(name: str) -> tuple[str, ...]:
            return tuple(os.environ.get(name, "").replace(",", " ").split())

        try:
            options = Options(
                scale=float(os.environ.get("SCALE") or Options.scale),
                cases=re.compile(os.environ.get("CASES", "")).pattern,
                sides=words("SIDES"),
                work_mem=words("WORK_MEM") or Options.work_mem,
                rounds=int(os.environ["ROUNDS"]) if os.environ.get("ROUNDS") else None,
                time_limit=int(os.environ.get("TIME_LIMIT") or 0),
            )
        except (ValueError, re.error) as error:
            raise SystemExit(f"bad SCALE, ROUNDS, TIME_LIMIT or CASES: {error}") from error
        if options.scale <= 0 or (options.rounds or 0) < 0 or options.time_limit < 0:
            raise SystemExit("SCALE must be positive, and ROUNDS and TIME_LIMIT not negative")
        if unknown := [side for side in options.sides if side not in ROLES]:
            raise SystemExit(f'unknown side "{unknown[0]}". The sides are: {", ".join(ROLES)}')
        return options

    @property
    def complete(self) -> bool:
        """Whether this is the run that the manual quotes."""
        return self == Options(rounds=self.rounds)

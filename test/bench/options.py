"""The variables that tools/bench describes."""

import os
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    scale: float = 1
    cases: str = ""
    sides: tuple[str, ...] = ()
    work_mem: tuple[str, ...] = ("256MB", "4MB")
    rounds: int | None = None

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
            )
        except (ValueError, re.error) as error:
            raise SystemExit(f"bad SCALE, ROUNDS or CASES: {error}") from error
        if options.scale <= 0 or (options.rounds is not None and options.rounds < 1):
            raise SystemExit("SCALE and ROUNDS must be positive")
        return options

    @property
    def complete(self) -> bool:
        """Whether this is the run that the manual quotes."""
        return self == Options(rounds=self.rounds)

"""The limit on the work that goes into one automaton."""

from __future__ import annotations

from structgen.errors import LimitError

# Steps are counted, not timed, so that what compiles on one machine compiles on all. One takes about 0.2 to 0.4 µs.
MAX_STEPS = 4_000_000


class Budget:
    def __init__(self) -> None:
        self.left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError(
                f"the pattern's automaton takes more than {MAX_STEPS:,} steps to build. "
                "Lower its repeat counts or length limits."
            )

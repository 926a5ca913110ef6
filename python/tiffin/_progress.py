"""A line of progress on a terminal, for work that takes long enough to need one."""

from __future__ import annotations

import sys
import time

_QUIET_SECONDS = 0.5
_WIDTH = 79  # A line that wraps could not be drawn over.


class Meter:
    """The library calls it during long work. Leaving its `with` block wipes the line."""

    def __init__(self) -> None:
        self._shown = False
        self._started = time.monotonic()

    def __enter__(self) -> Meter:
        self._started = time.monotonic()
        return self

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if sys.stderr is None or not sys.stderr.isatty():
            return
        amount = f" {min(done / total, 1):.0%}" if total else f" {done:,}" if done else ""
        line = "".join(c if c.isprintable() else "?" for c in stage) + amount
        self._draw(line[:_WIDTH])
        self._shown = True

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            self._draw("")
            self._shown = False

    @staticmethod
    def _draw(line: str) -> None:
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)

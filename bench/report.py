"""Results as rows of a table, and the tables of docs/performance.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Run


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    result: str
    target: str = ""
    met: bool | None = None
    note: str = ""


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{figure(seconds * scale)} {unit}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def _times(run: Run) -> str:
    if run.stopped:
        return run.stopped
    return duration(run.wall) + (f" ({duration(run.cpu)})" if run.cpu else "")


def _ratio(more: Run, less: Run) -> str:
    cpu = f" ({figure(more.cpu / less.cpu)})" if more.cpu and less.cpu else ""
    return f"{'over ' if more.stopped else ''}{figure(more.wall / less.wall)}{cpu}"


def faster(
    work: str, ours: Run, peer: str, theirs: Run, target: float | None, note: str = ""
) -> Row:
    """Tiffin should be at least `target` times as fast."""
    cells = work, _times(ours), f"{peer}: {_times(theirs)}", f"{_ratio(theirs, ours)} times as fast"
    if target is None:
        return Row(*cells, note=note)
    # Beside a peer that was stopped, the ratio is only a lower bound.
    met = theirs.wall / ours.wall >= target or (None if theirs.stopped else False)
    return Row(*cells, f"≥ {target:g}", met, note)


def within(
    work: str, ours: Run, peer: str, theirs: Run, target: float | None, note: str = ""
) -> Row:
    """Tiffin should take at most `target` times as long."""
    cells = work, _times(ours), f"{peer}: {_times(theirs)}", f"{_ratio(ours, theirs)} times as long"
    if target is None:
        return Row(*cells, note=note)
    return Row(*cells, f"≤ {target:g}", ours.wall / theirs.wall <= target, note)


HEADING = "| Work | Tiffin | Beside | Result | Target | Met |\n" + "| --- " * 6 + "|"


def line(row: Row) -> str:
    met = {True: "yes", False: "**no**", None: ""}[row.met]
    return f"| {row.work} | {row.ours} | {row.peer} | {row.result} | {row.target} | {met} |"


def notes(rows: Sequence[Row]) -> str:
    return "".join(f"\n- {row.work}: {row.note}." for row in rows if row.note)


def table(rows: Sequence[Row]) -> str:
    return f"{HEADING}\n" + "\n".join(map(line, rows)) + f"\n{notes(rows)}".rstrip()


def rewrite(page: Path, name: str, text: str) -> None:
    """Replaces the part of the page that is marked with that name, or else adds it at the end."""
    start, end = f"<!-- bench: {name} -->", "<!-- end -->"
    part = f"{start}\n{text}\n{end}"
    old = page.read_text()
    new, found = re.subn(f"{start}.*?{end}", lambda _: part, old, flags=re.DOTALL)
    page.write_text(new if found else f"{old}\n## {name.capitalize()}\n\n{part}\n")

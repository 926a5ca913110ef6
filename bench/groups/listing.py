"""`feature-views list` in a large registry, from the command's start to its exit."""

import re
from collections.abc import Iterator
from functools import partial

from bench import data, repository
from bench.measure import check_equal, fastest, run_program
from bench.products import FEAST, TIFFIN
from bench.report import Row, faster
from bench.setting import Setting


def run(setting: Setting) -> Iterator[Row]:
    count = 10 if setting.smoke else 1000
    sources = [data.snapshot(100)] * count
    tiffin, feast = (
        partial(
            run_program,
            *(product.program, "feature-views", "list"),
            cwd=product.apply(repository.write(setting.folder("listing"), sources)),
        )
        for product in (TIFFIN, FEAST)
    )
    turns = [(fastest(*(tiffin() for _ in range(5))), feast()) for _ in range(setting.rounds(2))]
    ours, theirs = (fastest(*runs) for runs in zip(*turns, strict=True))

    def names(listing: str) -> list[str]:
        return sorted(re.findall(r"^v\d+", listing, re.MULTILINE))

    defined = sorted(f"v{i}" for i in range(count))
    check_equal(
        "views", {"the file": defined, "Tiffin": names(ours.answer), "Feast": names(theirs.answer)}
    )
    yield faster("`feature-views list`, 1,000 views", ours, "Feast", theirs, 100)

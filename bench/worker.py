"""The inside of a contender's process: `python -m bench.worker MODULE`.

Each line of input names a function of that module and its arguments. The function takes a Watch
first, times what counts with it, and returns an answer for the harness to check.
"""

import gc
import importlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def memory_of(process: int | str, field: str) -> int:
    """A field of the process's status, in bytes. One that has exited has none."""
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 if found else 0


class Watch:
    def __init__(self) -> None:
        self.reading = {"wall": 0.0, "cpu": 0.0}

    @contextmanager
    def timing(self) -> Iterator[None]:
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        resident = memory_of("self", "VmRSS")
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.reading = {
            "wall": time.perf_counter() - wall,
            "cpu": time.process_time() - cpu,
            "growth": memory_of("self", "VmHWM") - resident,
        }

    def time_calls(
        self, call: Callable[[Any], object], inputs: Sequence[Any], seconds: float
    ) -> None:
        """Reads the mean time of one call, going round `inputs` for about that long."""
        calls, burst = 0, 1
        with self.timing():
            end = time.perf_counter() + seconds
            while time.perf_counter() < end:
                first = calls % len(inputs)
                some = inputs[first : first + burst]
                for one in some:
                    call(one)
                calls += len(some)
                burst = calls // 8 + 1
        self.reading = {clock: self.reading[clock] / calls for clock in ("wall", "cpu")}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever the contender prints goes to its log.
    module = importlib.import_module(sys.argv[1])
    for line in sys.stdin:
        name, arguments = json.loads(line)
        watch = Watch()
        answer = getattr(module, name)(watch, **arguments)
        print(json.dumps({**watch.reading, "answer": answer}), file=replies, flush=True)


if __name__ == "__main__":
    main()

"""Running contenders, each in its own process, and comparing what they answer."""

import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.setting import ROOT
from bench.worker import memory_of

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
MEMORY_CAP = MEMORY * 2 // 3


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float | None = None
    answer: Any = None
    growth: int = 0  # Of resident memory, at its peak.
    private: int = 0  # The most memory that was seen in use, mapped files apart.
    stopped: str = ""  # Why it did not finish. `wall` is then how long it had run.


class Worker:
    """A process that runs the functions of one module of bench.contenders.

    It starts with the first call, and again with the first one after `stop`.
    """

    def __init__(self, python: Path, module: str) -> None:
        self._command = [str(python), "-m", "bench.worker", f"bench.contenders.{module}"]
        self._process: subprocess.Popen[str] | None = None

    def _start(self) -> subprocess.Popen[str]:
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        return subprocess.Popen(
            self._command,
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None
            self._log.close()

    def call(self, function: str, *, cap: float = 300, **arguments: object) -> Run:
        """A call that takes over `cap` seconds, or too much memory, stops the worker."""
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        print(json.dumps([function, arguments], default=str), file=process.stdin, flush=True)
        start, private = time.perf_counter(), 0
        while not select.select([process.stdout], [], [], 0.02)[0]:
            private = max(private, memory_of(process.pid, "RssAnon"))
            wall = time.perf_counter() - start
            if wall > cap or private > MEMORY_CAP:
                self.stop()
                limit = f"{cap:g} s" if wall > cap else f"{MEMORY_CAP >> 30} GB"
                return Run(wall, private=private, stopped=f"did not finish within {limit}")
        if reply := process.stdout.readline():
            return Run(**json.loads(reply), private=private)
        self._log.seek(0)
        raise RuntimeError(f"{function} failed:\n{self._log.read()[-4000:]}")


def run_program(*command: object, cwd: Path = ROOT, stdin: Path | None = None) -> Run:
    """Times a program from start to exit. Its answer is what it printed."""
    with tempfile.TemporaryFile("w+") as output, open(stdin or os.devnull) as source:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, stdin=source, stdout=output, stderr=output
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0)
        if process.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{output.read()[-4000:]}")
        return Run(wall, usage.ru_utime + usage.ru_stime, output.read())


def run_c(name: str, *arguments: object, core: int | None = None) -> Run:
    """A program of bench/c, which times itself."""
    pin = () if core is None else ("taskset", "-c", core)
    return Run(**json.loads(run_program(*pin, ROOT / "build/bench/c" / name, *arguments).answer))


def fastest(*runs: Run) -> Run:
    return min(runs, key=lambda run: (bool(run.stopped), run.wall))


def race(contenders: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, Run]:
    """The best run of each. They take turns, so that a slow spell of the machine hits them all."""
    turns = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: fastest(*(turn[name] for turn in turns)) for name in contenders}


def check_equal(what: str, answers: Mapping[str, object]) -> None:
    (first, expected), *others = answers.items()
    for name, answer in others:
        if answer != expected:
            raise AssertionError(
                f"{what}: {name} gave {answer!s:.500}, but {first} gave {expected!s:.500}"
            )

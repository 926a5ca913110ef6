"""Tiffin and Feast, which take the same definitions, commands and Python calls."""

import os
import sys
from pathlib import Path

from bench import data
from bench.measure import Run, Worker, run_program
from bench.setting import BUILD


class Product:
    def __init__(self, name: str, python: Path, program: Path) -> None:
        self.name, self.python, self.program = name, python, program
        self.worker = Worker(python, "sdk")

    def call(self, function: str, folder: Path, cap: float = 300, **arguments: object) -> Run:
        """Runs a function of bench.contenders.sdk on a repository."""
        return self.worker.call(
            function, cap=cap, product=self.name, repository=folder, **arguments
        )

    def apply(self, folder: Path) -> Path:
        if self is FEAST:
            self.call("apply", folder)
        else:
            run_program(self.program, "apply", cwd=folder)
        return folder

    def materialize(self, folder: Path, cap: float = 300) -> Run:
        return self.call("materialize", folder, cap, start=data.START, end=data.END)


_feast_python = Path(os.environ["TIFFIN_FEAST_PYTHON"])
TIFFIN = Product("tiffin", Path(sys.executable), BUILD / "tiffin")
FEAST = Product("feast", _feast_python, _feast_python.with_name("feast"))

"""Where things are, and how large this run is."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CORES = sorted(os.sched_getaffinity(0))
ENGINES_PYTHON = BUILD / "peers" / "engines" / "bin" / "python"


@dataclass(frozen=True)
class Setting:
    smoke: bool  # Tiny sizes, which show that the benchmarks work and nothing else.
    work: Path  # Removed after the run.

    def size(self, full: int) -> int:
        return max(full // 1000, 100) if self.smoke else full

    def rounds(self, full: int) -> int:
        return 1 if self.smoke else full

    def seconds(self, full: float) -> float:
        return 0.05 if self.smoke else full

    def folder(self, name: str) -> Path:
        """A new, empty one."""
        return Path(tempfile.mkdtemp(prefix=f"{name}.", dir=self.work))

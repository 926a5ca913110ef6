"""libFuzzer on each decoder. fuzz/fuzz.h says how the targets are made.

A file of fuzz/seeds holds a target's seeds, with an empty line between them, and \\xHH for any
byte. An input that once found a fault is added there.
"""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "fuzz"
TARGETS = re.findall(
    r'\{"(\w+)", \1\b', "".join(path.read_text() for path in sorted(FOLDER.glob("*.c")))
)
# An allocation above the limit fails, which the targets take for a fault.
SANITIZERS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=16",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


@pytest.fixture(scope="session")
def fuzz(root, unavailable):
    program = root / "build" / "fuzzed" / "fuzzer"
    if not program.is_file():
        unavailable(f"{program} is not built; run make torture")

    def run(folder, *arguments, **env):
        shutil.copytree(FOLDER / "repository", folder, dirs_exist_ok=True)
        env = {"PATH": os.environ["PATH"], **SANITIZERS, **env}
        return subprocess.run(
            [program, *arguments], cwd=folder, env=env, capture_output=True, errors="replace"
        )

    return run


@pytest.fixture(scope="session")
def corpora(fuzz, tmp_path_factory):
    """A folder of seeds for each target."""
    folder = tmp_path_factory.mktemp("corpora")
    done = fuzz(folder, ASAN_OPTIONS="detect_leaks=0")
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.split()) == sorted(TARGETS)
    for path in (FOLDER / "seeds").glob("*.txt"):
        for number, text in enumerate(path.read_bytes().removesuffix(b"\n").split(b"\n\n")):
            seed = re.sub(rb"\\x(\w\w)", lambda found: bytes([int(found[1], 16)]), text)
            (folder / path.stem / f"written-{number}").write_bytes(seed)
    shutil.copy(FOLDER / "repository" / "features.yaml", folder / "definitions")
    return folder


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@pytest.mark.parametrize("target", TARGETS)
def test_fuzzing_finds_nothing(target, fuzz, corpora, tmp_path, seed, scaled, record_property):
    assert any((corpora / target).iterdir()), "it has no seeds"
    # The slice is the same in every run. Beyond it each target gets the same time, since some take
    # a hundred times as long as others for an input.
    seconds, before = scaled(0, 300), cpu_seconds()
    limit = f"-max_total_time={seconds}" if seconds else "-runs=2000"
    options = [f"-seed={seed}", limit, "-timeout=60", "-reload=0", "-verbosity=0"]
    options += ["-print_final_stats=1", corpora / target]
    done = fuzz(tmp_path, *options, TIFFIN_FUZZ_TARGET=target)
    assert done.returncode == 0, f"the input is in {tmp_path}\n{done.stderr}"
    record_property("executions", int(re.search(r"executed_units: (\d+)", done.stderr)[1]))
    record_property("CPU seconds", round(cpu_seconds() - before, 1))

"""Work that is killed, or that fills the disk, leaves the old version or the new one.

Each test breaks its work at about ten points, or at every one if $TIFFIN_THOROUGH is set.
"""

import os
import resource
import subprocess
from pathlib import Path

import pytest

from tiffin import FeatureStore

OLD = [("NO", 1, 1.0), ("SE", 1, 2.0)]
NEW = [(f"c{number}", number % 7, number / 7) for number in range(3000)]


@pytest.fixture(scope="session")
def fault_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("fault") / "fault.so"
    source = Path(__file__).with_name("fault.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return str(library)


@pytest.fixture
def run_on_copy(gdp, tmp_path, tmp_path_factory, start_python):
    """Runs a program in a copy of the repository, and then points `gdp` at that copy."""

    def run(program, **options):
        copy = tmp_path_factory.mktemp("copy")
        # In a process of its own, since closing a file would drop this one's locks on it.
        subprocess.run(["cp", "-r", f"{tmp_path}/.", copy], check=True)
        child = start_python(program, cwd=copy, **options)
        output, errors = child.communicate(timeout=60)
        gdp.store = FeatureStore(copy)
        gdp.view = gdp.store.get_feature_view("gdp")
        return child.returncode, output, errors

    return run


@pytest.fixture
def broken_runs(run_on_copy, fault_library):
    """Yields the exit code and the error text of a run that is broken at each point in turn."""

    def runs(program, fault):
        env = {**os.environ, "LD_PRELOAD": fault_library, "PYTHONDONTWRITEBYTECODE": "1"}
        code, output, errors = run_on_copy(program, env=env)
        assert code == 0, errors
        count = int(output)
        step = 1 if os.environ.get("TIFFIN_THOROUGH") else max(count // 8, 1)
        for point in (*range(1, count, step), count + 1):
            faulty = {**env, "FAULT": fault, "FAULT_AT": str(point)}
            code, _, errors = run_on_copy(program, env=faulty)
            assert code in (0, 1 if fault == "full" else -9), errors
            yield code, errors

    return runs


def check_old_or_new(gdp, code):
    """Returns the version that the broken ingest left, once another has gone through."""
    version = gdp.view.version
    assert gdp.rows() == {"1.1": OLD, "1.2": OLD + NEW}[version]
    assert code != 0 or version == "1.2"
    assert gdp.view.ingest("gdp.csv").added == (len(NEW) if version == "1.1" else 0)
    gdp.store.gc()
    assert (gdp.rows(), gdp.rows(as_of="1.1")) == (OLD + NEW, OLD)
    assert gdp.store.gc()["files_removed"] == 0
    return version


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_broken_ingest_leaves_the_old_version_or_the_new(gdp, broken_runs, fault):
    gdp.ingest(*OLD)
    gdp.file("gdp.csv", *OLD, *NEW)
    versions = set()
    for code, errors in broken_runs("gdp.ingest('gdp.csv')", fault):
        assert code != 1 or "StorageError" in errors, errors
        versions.add(check_old_or_new(gdp, code))
    assert versions == {"1.1", "1.2"}


def test_a_write_that_is_cut_short_leaves_the_old_version_or_the_new(gdp, run_on_copy):
    gdp.ingest(*OLD)
    gdp.file("gdp.csv", *OLD, *NEW)
    versions = set()
    for size in (100, 10_000, 30_000, 100_000, 2**30):
        limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, ({size}, {size}))\n"
        code, _, errors = run_on_copy(limit + "gdp.ingest('gdp.csv')")
        assert code == 0 or "StorageError" in errors, errors
        versions.add(check_old_or_new(gdp, code))
    assert versions == {"1.1", "1.2"}


def test_a_killed_revert_is_finished_by_the_next_materialize(gdp, broken_runs):
    gdp.ingest(*OLD)
    gdp.ingest(("NO", 2, 9.0))
    gdp.store.materialize_incremental()
    outcomes = set()
    for _ in broken_runs("gdp.revert('1.2')", "kill"):
        gdp.store.materialize_incremental()
        outcomes.add((gdp.view.version, len(gdp.rows()), gdp.served("NO")))
    assert outcomes == {("1.2", 3, 9.0), ("1.3", 2, 1.0)}


def test_a_killed_erase_is_finished_by_running_it_again(gdp, broken_runs, files_holding):
    gdp.ingest(*OLD, ("Zanzibar", 1, 1.0))
    gdp.ingest_online(("Zanzibar", 2, 2.0))
    for _ in broken_runs("store.erase('country', 'Zanzibar')", "kill"):
        gdp.store.erase("country", "Zanzibar")
        assert (gdp.rows(), gdp.served("Zanzibar")) == (OLD, None)
        assert files_holding("Zanzibar", gdp.store.repo_path / ".tiffin") == []


def test_a_killed_gc_loses_no_row(gdp, broken_runs):
    for row in NEW[:4]:
        gdp.ingest(row)
    gdp.ingest_online(NEW[4])
    for _ in broken_runs("store.gc()", "kill"):
        assert (gdp.rows(), gdp.rows(as_of="1.2")) == (NEW[:5], NEW[:2])

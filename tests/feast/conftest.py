"""Repositories written for Feast."""

import json
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "feature_repo"
    folder.mkdir()
    (folder / "feature_store.yaml").write_text("project: shop\nregistry: data/registry.db\n")
    return folder


@pytest.fixture
def write(repo):
    """`write({path: text})` adds files to the repository."""

    def write(files):
        for name, text in files.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(textwrap.dedent(text), encoding="utf-8")

    return write


@pytest.fixture
def applied(repo, run_tiffin):
    """Applies the repository, and gives the names of its objects of one kind."""

    def applied(kind="entities", **options):
        run_tiffin("apply", cwd=repo, **options)
        listed = run_tiffin(kind, "list", "--json", cwd=repo).stdout
        return [item["name"] for item in json.loads(listed)]

    return applied


@pytest.fixture(scope="session")
def on_tiffin():
    """`on_tiffin("script.py", cwd=)` runs `python -m tiffin script.py`."""

    def run(*arguments, cwd, code=0, env=None):
        command = [sys.executable, "-m", "tiffin", *arguments]
        done = subprocess.run(
            command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run

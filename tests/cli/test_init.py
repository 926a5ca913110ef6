import json
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest

FEATURE = "driver_hourly_stats:conv_rate"


@pytest.mark.parametrize("template", [[], ["-t", "python"]])
def test_the_first_five_commands_give_values(run_tiffin, tmp_path, template):
    env = {} if template else {"TIFFIN_PYTHON": "/no/python/is/needed"}
    run_tiffin("init", "demo", *template, cwd=tmp_path, env=env)
    repo = tmp_path / "demo/feature_repo"

    def tiffin(*arguments):
        done = run_tiffin(*arguments, cwd=repo, env=env)
        assert done.stderr == ""
        return done.stdout

    created = tiffin("apply").splitlines()
    assert {"Created entity driver", "Created feature view driver_hourly_stats"} < set(created)
    tiffin("get-historical-features", "labels.csv", "-f", FEATURE, "-o", "train.parquet")
    rates = pq.read_table(repo / "train.parquet")["conv_rate"]
    assert (len(rates), rates.null_count) == (15, 0)

    tiffin("materialize-incremental", "now")
    newest = (repo / "data/driver_stats.csv").read_text().splitlines()[-5].split(",")
    online = json.loads(tiffin("get-online-features", "-edriver_id=1001", "-f", FEATURE, "--json"))
    assert online == {"driver_id": [1001], "conv_rate": [pytest.approx(float(newest[2]))]}


def test_nothing_is_overwritten(run_tiffin, tmp_path):
    repo = tmp_path / "demo/feature_repo"
    repo.mkdir(parents=True)
    (repo / "labels.csv").write_text("mine")
    assert "already exists" in run_tiffin("init", "demo", cwd=tmp_path, code=1).stderr
    assert {path.name: path.read_text() for path in repo.iterdir()} == {"labels.csv": "mine"}


def test_a_failed_init_leaves_no_repository(tiffin_program, tmp_path):
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$0" init demo', tiffin_program]
    done = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "driver_stats.csv: File too large" in done.stderr
    assert not (tmp_path / "demo/feature_repo").exists()


@pytest.mark.parametrize(
    ("arguments", "folder", "project"),
    [
        ([], "my_project", "my_project"),
        (["a/b/my shop: #1/"], "a/b/my shop: #1", "my_shop___1"),
        (["2024"], "2024", "2024"),
        (["shop", "--repo-path", "here"], "here", "shop"),
        (["shop", "-c", "there"], "there/shop", "shop"),
    ],
)
def test_minimal(run_tiffin, tmp_path, arguments, folder, project):
    run_tiffin("init", "-m", *arguments, cwd=tmp_path)
    repo = tmp_path / folder / "feature_repo"
    assert {path.name for path in repo.iterdir()} == {"feature_store.yaml", ".gitignore"}
    assert json.loads(run_tiffin("configuration", "--json", cwd=repo).stdout)["project"] == project


def test_the_python_beside_the_program_is_used(installed, run_tiffin, tiffin_env, tmp_path):
    prefix = shutil.copytree(
        installed, tmp_path / "prefix", ignore=shutil.ignore_patterns("libtiffin_duckdb.so")
    )
    for name in ("python", "chosen"):
        (prefix / "bin" / name).write_text(f'#!/bin/sh\ntouch "{tmp_path}/{name}.ran"\nexit 1\n')
        (prefix / "bin" / name).chmod(0o755)
    run_tiffin("init", "demo", "-t", "local", cwd=tmp_path)
    apply = [prefix / "bin/tiffin", "-c", tmp_path / "demo/feature_repo", "apply"]

    subprocess.run(apply, env={**tiffin_env, "TIFFIN_PYTHON": str(prefix / "bin/chosen")})
    assert [path.name for path in tmp_path.glob("*.ran")] == ["chosen.ran"]
    subprocess.run(apply, env={k: v for k, v in tiffin_env.items() if k != "TIFFIN_PYTHON"})
    assert (tmp_path / "python.ran").exists()

"""The installed files, as a C programmer meets them, and a build that lacks packages."""

import os
import subprocess

import pytest


def build_with_pkg_config(source, folder, _prefix, variables):
    compile_it = 'cc -Wall -Wextra -Werror "$0" $(pkg-config --cflags --libs tiffin) -o read_vector'
    command = ["sh", "-c", compile_it, source / "read_vector.c"]
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)
    return variables


def build_with_cmake(source, folder, prefix, _variables):
    subprocess.run(["cmake", source, f"-DCMAKE_PREFIX_PATH={prefix}"], cwd=folder, check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return {}


@pytest.mark.parametrize("build", [build_with_pkg_config, build_with_cmake])
def test_the_c_example_reads_a_vector(build, root, installed, compiler_env, tmp_path):
    variables = build(root / "examples/c", tmp_path, installed, compiler_env)
    repo = tmp_path / "demo/feature_repo"
    subprocess.run([installed / "bin/tiffin", "init", tmp_path / "demo"], check=True)
    for verb in (["apply"], ["materialize-incremental", "now"]):
        subprocess.run([installed / "bin/tiffin", *verb], cwd=repo, check=True)

    def read(driver):
        command = [tmp_path / "read_vector", repo, driver]
        lines = subprocess.check_output(command, env=os.environ | variables, text=True).splitlines()
        return [line.split(": ")[1] for line in lines]

    driver, _, *newest = (repo / "data/driver_stats.csv").read_text().split()[-1].split(",")
    assert list(map(float, read(driver))) == list(map(float, newest))
    assert read("7") == ["not found"] * 3


def test_the_library_exports_only_its_api(installed):
    library = next(installed.rglob("libtiffin.so"))
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
    assert "tiffin_version" in symbols
    assert [name for name in symbols if not name.startswith("tiffin_")] == []


def test_a_build_names_every_missing_package_in_one_line(root, tmp_path):
    blind = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    done = subprocess.run(["cmake", root], cwd=tmp_path, env=blind, capture_output=True, text=True)
    assert done.returncode != 0
    (line,) = (line for line in done.stderr.splitlines() if "apt-get install" in line)
    assert {"liblmdb-dev", "libxxhash-dev", "libmicrohttpd-dev"} < set(line.split())

"""examples/fraud, at a small size."""

import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("path", ["push", pytest.param("kafka", marks=pytest.mark.kafka)])
def test_live_payments_get_the_training_sets_features(path, request, root, tmp_path):
    command = [sys.executable, root / "examples/fraud/fraud.py", "--cards=100", "--live=60"]
    if path == "kafka":
        command += ["--kafka", request.getfixturevalue("kafka").address]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=300)
    assert not list(tmp_path.iterdir())
    assert "60 of 60 served vectors equal" in printed
    assert re.search(r"p99 [\d.]+ ms, (within|OVER) the 50 ms budget", printed)
    assert re.search(r"\d km from the previous payment", printed)
    found = re.search(r"Trained.*caught (\d+) of \d+ frauds, with (\d+) false", printed)
    assert int(found[1]) > 2 * int(found[2])

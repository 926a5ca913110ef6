"""examples/flights on the real data, against answers that were worked out without Tiffin."""

import csv
import json
import math
import subprocess
import sys

import pandas as pd
import pytest

from .repository import view


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data/nycflights13"


@pytest.fixture(scope="module")
def answers(folder):
    return json.loads((folder / "answers.json").read_text())["a_point_in_time"]


@pytest.fixture(scope="module")
def example(root, folder, tmp_path_factory):
    """What it printed, and its training set."""
    here, source = tmp_path_factory.mktemp("flights"), root / "examples/flights"
    before = sorted(source.rglob("*"))
    command = [sys.executable, source / "flights.py", folder, "--output", "out.parquet"]
    printed = subprocess.check_output(command, cwd=here, text=True)
    assert sorted(source.rglob("*")) == before
    assert [path.name for path in here.iterdir()] == ["out.parquet"]
    return printed, pd.read_parquet(here / "out.parquet")


def test_the_figures(example, answers):
    _, flights = example
    ages = (flights["event_timestamp"] - flights["observed_at"]).dropna() // pd.Timedelta("1s")
    figures = {
        "rows": len(flights),
        "matched": len(ages),
        "unmatched": len(flights) - len(ages),
        "matched_at_age_0": (ages == 0).sum(),
        "matched_at_age_exactly_2h": (ages == 7200).sum(),
        "sum_age_seconds": ages.sum(),
        "sum_row_times_age_minutes": ((ages.index + 1) * (ages // 60)).sum(),
    }
    for name in "temp", "wind_speed", "visib":
        values = flights[name].dropna()
        figures[name] = {"non_null": len(values), "sum": round(math.fsum(values), 6)}
    assert figures == {name: answers[name] for name in figures}


def test_the_samples(example, answers):
    _, flights = example
    flights = flights.rename(
        columns={"event_timestamp": "event_time", "observed_at": "weather_time"}
    )
    for sample in answers["samples"]:
        for name in sample.keys() - {"why", "row"}:
            found, expected = flights[name][sample["row"] - 1], sample[name]
            expected = expected and pd.Timestamp(expected) if name.endswith("time") else expected
            assert pd.isna(found) if expected is None else found == expected, (sample, name)


def test_the_latest_weather_is_each_airports_last_row(example, folder, root):
    printed, _ = example
    with (folder / "weather.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["time_hour"])
    for origin, row in {row["origin"]: row for row in rows}.items():
        when, wind = row["time_hour"][:16].replace("T", " "), float(row["wind_speed"])
        assert f"{origin} at {when}: {row['temp']} F, wind {wind:.2f} mph" in printed
    assert printed in (root / "examples/flights/README.md").read_text()


def test_types_are_inferred_from_every_row(repo, folder):
    """`visib` starts as whole numbers, `speed` as NA, and `9E` is a code."""
    keys = {"weather": "origin", "planes": "tailnum", "airlines": "carrier", "airports": "faa"}
    repo.apply(*[view(folder / f"{name}.csv", name=name, keys=[key]) for name, key in keys.items()])
    dtypes = {
        f"{stored.name}:{field.name}": str(field.dtype)
        for stored in repo.store.list_feature_views()
        for field in stored.schema
    }
    expected = {
        "weather:visib": "Float64",
        "weather:pressure": "Float64",
        "weather:wind_dir": "Int64",
        "planes:speed": "Int64",
        "airlines:carrier": "String",
        "airports:faa": "String",
    }
    assert {name: dtypes[name] for name in expected} == expected

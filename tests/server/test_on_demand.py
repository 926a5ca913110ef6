"""On-demand views give the same values in training, in the SDK and over HTTP."""

import json
from datetime import datetime, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin import FeatureStore

BIG = 2**60 + 1
NEW_YEAR = datetime(2024, 1, 1, tzinfo=timezone.utc)

DEFINITIONS = """
import numpy as np
import pandas as pd
from rules import BUSY, shout
from tiffin import *
from tiffin.types import *

def fields(**dtypes):
    return [Field(name=name, dtype=dtype) for name, dtype in dtypes.items()]

def stored(name, schema=None):
    source = FileSource(path="stats.parquet", timestamp_field="at")
    return FeatureView(name=name, entities=[Entity(name="id")], source=source, schema=schema)

stats = stored("stats", fields(
    trips=Int64, rate=Float32, city=String, new=Bool, seen=UnixTimestamp, path=Array(Float32)
))
inferred = stored("inferred")
offer = RequestSource(name="offer", schema=fields(bonus=Int32))
outputs = fields(total=Int64, half=Float64, load=String, name=String)

@on_demand_feature_view(sources=[stats, offer], schema=outputs)
def by_pandas(df: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({
        "total": df["trips"] + df["bonus"],
        "half": df["stats__rate"] / 2,
        "load": np.where(df["trips"] > BUSY, "busy", "calm"),
        "name": df["city"].map(shout),
    })

def one(row):
    trips, rate = row["trips"], row["rate"]
    return {
        "total": None if None in (trips, row["bonus"]) else trips + row["bonus"],
        "half": rate and rate / 2,
        "load": "busy" if (trips or 0) > BUSY else "calm",
        "name": shout(row["city"]),
    }

by_singleton = OnDemandFeatureView(
    name="by_singleton", sources=[stats, offer], mode="python", singleton=True, udf=one
)

@on_demand_feature_view(sources=[inferred, offer], mode="python")
def by_python(columns):
    rows = [one(dict(zip(columns, row))) for row in zip(*columns.values())]
    return {name: [row[name] for row in rows] for name in rows[0]}

by_sql = OnDemandFeatureView(
    name="by_sql", sources=[stats, offer], schema=outputs, mode="sql",
    expressions={
        "total": "trips + bonus",
        "half": "rate / 2",
        "load": f"CASE WHEN trips > {BUSY} THEN 'busy' ELSE 'calm' END",
        "name": "upper(city)",
    },
)

@on_demand_feature_view(sources=[stats])
def dtypes(df):
    kinds = " | ".join(map(str, df[["trips", "rate", "city", "new", "seen", "path"]].dtypes))
    return df.assign(kinds=kinds, item=df.path.map(lambda path: type(path).__name__))

@on_demand_feature_view(sources=[stats[["trips"]], stored("twin", fields(trips=Int64))])
def clash(df):
    return df.assign(both=df.stats__trips + df.twin__trips)
"""

RULES = "BUSY = 5\ndef shout(text):\n    return text and text.upper()\n"

# Driver 2's row is all null, and driver 9 has none.
REQUEST = {"id": [1, 2, 3, 9, 3], "bonus": [1, 1, 10, 1, None]}
EXPECTED = {
    "total": [BIG + 1, None, 13, None, None],
    "half": [0.25, None, 2.0, None, 2.0],
    "load": ["busy", "calm", "calm", "calm", "calm"],
    "name": ["OSLO", None, "BERN", None, "BERN"],
}


@pytest.fixture(scope="module")
def repo(make_repo, run_tiffin):
    repo = make_repo({"rules.py": RULES})
    rows = {
        "id": [1, 2, 3],
        "at": [NEW_YEAR] * 3,
        "trips": [BIG, None, 3],
        "rate": pa.array([0.5, None, 4.0], pa.float32()),
        "city": ["Oslo", None, "Bern"],
        "new": [True, None, False],
        "seen": [NEW_YEAR, None, NEW_YEAR],
        "path": [[1.0], None, []],
    }
    pq.write_table(pa.table(rows), repo / "stats.parquet")
    (repo / "views.py").write_text(DEFINITIONS)
    run_tiffin("apply", cwd=repo)
    assert json.loads(run_tiffin("apply", "--json", cwd=repo).stdout) == []
    run_tiffin("materialize-incremental", "now", cwd=repo)
    for name in ("views.py", "rules.py"):  # From here on, the registry is all there is.
        (repo / name).unlink()
    return repo


@pytest.fixture(scope="module", params=["training", "training in workers", "sdk", "http"])
def read(request, repo, serve_module, run_tiffin):
    """`read(view, names, columns)` gives those outputs, through one door."""
    store = FeatureStore(repo)
    server = serve_module(repo) if request.param == "http" else None

    def ask(features, columns):
        if server:
            body = {"features": features, "entities": columns}
            return server.post("/get-online-features", body).columns()
        if request.param == "sdk":
            return store.get_online_features(features, columns).to_dict()
        entities = pa.table({**columns, "event_timestamp": [NEW_YEAR] * len(columns["id"])})
        if request.param == "training":
            return store.get_historical_features(entities, features).to_arrow().to_pydict()
        pq.write_table(entities, repo / "in.parquet")
        flags = [word for feature in features for word in ("-f", feature)]
        run_tiffin("get-historical-features", "in.parquet", *flags, "-o", "out.parquet", cwd=repo)
        return pq.read_table(repo / "out.parquet").to_pydict()

    def read(view, names, columns):
        result = ask([f"{view}:{name}" for name in names], columns)
        return {name: result[name] for name in names}

    read.is_slow = "workers" in request.param
    return read


@pytest.mark.parametrize("view", ["by_pandas", "by_python", "by_singleton", "by_sql"])
def test_every_mode_gives_these_values(read, view):
    assert read(view, EXPECTED, REQUEST) == EXPECTED
    for row in range(0 if read.is_slow else 4):
        alone = {name: values[row : row + 1] for name, values in REQUEST.items()}
        assert read(view, EXPECTED, alone) == {name: [v[row]] for name, v in EXPECTED.items()}


def test_a_row_has_its_dtypes_whatever_is_beside_it(read):
    present = "int64 | float64 | object | bool | datetime64[ns, UTC] | object"
    absent = "float64 | float64 | object | object | datetime64[ns, UTC] | object"
    assert read("dtypes", ["kinds", "item"], {"id": [1, 9, 3, 2]}) == {
        "kinds": [present, absent, present, absent],
        "item": ["ndarray", "NoneType", "ndarray", "NoneType"],
    }


def test_names_that_clash_carry_their_view(read):
    assert read("clash", ["both"], {"id": [3, 1]}) == {"both": [6, 2 * BIG]}


def test_many_batches_keep_their_order(repo):
    count = 40_000
    entities = {"id": [3, 9] * (count // 2), "bonus": range(count)}
    table = pa.table({**entities, "event_timestamp": [NEW_YEAR] * count})
    result = FeatureStore(repo).get_historical_features(table, ["by_pandas:total"]).to_arrow()
    assert result["total"].to_pylist() == [None if n % 2 else n + 3 for n in range(count)]


def test_views_from_the_registry_apply_as_themselves(repo):
    store = FeatureStore(repo)
    views = store.list_on_demand_feature_views()
    assert len(views) == 6
    assert store.apply(views) == []

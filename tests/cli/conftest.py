import functools
import json

import pytest

DEFINITIONS = """
entities:
  - {name: driver, join_keys: [driver_id], tags: {team: fleet, tier: gold}}
  - {name: city, tags: [geo]}
data_sources:
  - {name: stats_source, path: stats.csv, timestamp_field: event_timestamp,
     created_timestamp_column: created}
  - {name: visits_source, path: visits.csv}
feature_views:
  - name: stats
    entities: [driver]
    source: stats_source
    ttl: 2h
    schema: [{name: rating, dtype: Float32}, {name: trips, dtype: Int64}]
  - {name: visits, entities: [driver, city], source: visits_source}
feature_services:
  - {name: ranking, features: [stats]}
"""

FILES = {
    "feature_store.yaml": "project: shop\n",
    "features.yaml": DEFINITIONS,
    "stats.csv": """driver_id,event_timestamp,created,rating,trips
1,2024-01-01T10:00:00Z,2024-01-01T10:00:00Z,0.1,10
1,2024-01-01T11:00:00Z,2024-01-05T00:00:00Z,0.2,9007199254740993
2,2024-01-01T10:00:00Z,2024-01-01T10:00:00Z,,20
""",
    "visits.csv": "driver_id,city,note\n1,東京,a=b\n1,Oslo,null?\n2,Oslo,\x1b[2Jgone\n",
    "labels.csv": """driver_id,event_timestamp
1,2024-01-01T11:30:00Z
2,2024-01-01T10:30:00Z
1,2024-01-01T10:30:00Z
""",
}


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "repo"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture
def tiffin(run_tiffin, repo):
    """Runs the program in a small repository whose values are known."""
    return functools.partial(run_tiffin, cwd=repo)


@pytest.fixture
def tiffin_json(tiffin):
    return lambda *arguments: json.loads(tiffin(*arguments, "--json").stdout)


@pytest.fixture
def applied(tiffin):
    tiffin("apply")


@pytest.fixture
def materialized(applied, tiffin):
    tiffin("materialize-incremental", "now")

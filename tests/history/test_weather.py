"""A year of real weather, ingested month by month and then all again."""

import json
import math
from datetime import timedelta

import pandas as pd
import pytest


def test_overlapping_loads_give_the_known_training_set(store, shared):
    data = shared / "data" / "nycflights13"
    answer = json.loads((data / "answers.json").read_text())["a_point_in_time"]
    path = data / "weather.csv"
    schema = store.extract_from_source(path)
    weather = store.register("weather", schema, ["origin"], "time_hour", ttl=timedelta(hours=2))

    months = pd.period_range("2013-01", "2013-12", freq="M")
    loads = [
        weather.ingest(path, start_date_time=m.start_time, end_date_time=m.end_time) for m in months
    ]
    assert sum(load.added for load in loads) == 26_115
    again = weather.ingest(path)
    assert (again.version, again.added, again.duplicates) == ("1.13", 0, 26_115)
    stored = weather.retrieve().to_df()
    assert len(stored) == len(stored.drop_duplicates(["origin", "time_hour"])) == 26_115

    flights = pd.read_csv(data / "flights.csv.gz", usecols=["origin", "time_hour", "minute"])
    times = pd.to_datetime(flights["time_hour"]) + pd.to_timedelta(flights["minute"], unit="m")
    entities = pd.DataFrame({"origin": flights["origin"], "event_timestamp": times})
    features = ["temp", "wind_speed", "visib"]
    result = store.get_historical_features(entities, [weather[features]]).to_df()
    assert len(result) == answer["rows"]
    for name in features:
        values = result[name].dropna()
        assert len(values) == answer[name]["non_null"]
        assert math.fsum(values) == pytest.approx(answer[name]["sum"], rel=1e-9)
    for sample in answer["samples"]:
        found = result.loc[sample["row"] - 1, features]
        assert [None if pd.isna(v) else v for v in found] == [sample[name] for name in features]

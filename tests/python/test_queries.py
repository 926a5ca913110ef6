"""Window views, queries and vectors, as the SDK spells them. tests/rules checks their values."""

from datetime import timedelta

import pandas as pd
import pytest

from tiffin import Aggregation, Entity, FeatureService, FeatureView, on_demand_feature_view
from tiffin.errors import InvalidError
from tiffin.types import Float64, Int64

DAY = timedelta(days=1)


@pytest.fixture
def activity(stats):
    return FeatureView(
        name="activity",
        entities=[Entity(name="driver", join_keys=["driver_id"])],
        source=stats.batch_source,
        aggregations=[
            Aggregation("rating", "mean", DAY, name="usual"),
            Aggregation("", "count", DAY, name="good", closed="right", where="rating > 4"),
        ],
    )


def test_a_query_is_never_changed(stats, activity):
    root, child = stats.select(["rating"]), activity.select_all()
    before = repr(root), repr(child)
    root.join(child, on="driver_id", prefix="a_").filter("trips > 1")
    child.filter("good > 0").join(root)
    assert (repr(root), repr(child)) == before


def test_a_window_view_comes_back_from_the_registry(store, activity):
    store.apply(activity)
    found = store.get_feature_view("activity")
    assert found.aggregations == activity.aggregations
    assert [(f.name, f.dtype) for f in found.features] == [("usual", Float64), ("good", Int64)]
    assert [change for change in store.plan(found) if change["action"] != "unchanged"] == []


def test_a_window_over_a_view_has_default_names(store, stats, hour):
    windows = [Aggregation(column="trips", function="sum", time_window=timedelta(hours=2))]
    sums = FeatureView(
        name="sums", entities=["driver"], over=stats, event_id="trips", aggregations=windows
    )
    store.apply(sums)
    found = store.get_feature_view("sums")
    assert found.over == "stats"
    entities = pd.DataFrame({"driver_id": [1], "event_timestamp": [hour(10)]})
    frame = store.get_historical_features(entities, found.select_all()).to_df()
    assert frame["sum_trips_7200s"].tolist() == [21]


def test_a_tree_comes_back_from_the_registry(store, stats, activity, hour):
    child = activity.select(["good"]).filter("good > 0").filter("usual < 5")
    query = stats.select_except(["trips"]).join(child, on="driver_id", prefix="recent_")
    store.apply(FeatureService(name="tree", features=query))
    store.materialize_incremental()
    found = store.get_feature_service("tree")
    assert [view.name for view in found.feature_view_projections] == ["stats", "activity"]
    assert [change for change in store.plan(found) if change["action"] != "unchanged"] == []
    vector = found.get_feature_vector({"driver_id": 1}, at=hour(9))
    assert list(vector.items()) == [("rating", 4.5), ("recent_good", 1)]


def test_vectors_come_one_for_each_entry(store, stats):
    service = FeatureService(name="plain", features=[stats[["trips", "rating"]]])
    with pytest.raises(InvalidError, match="apply it"):
        service.get_feature_vector({"driver_id": 1})
    store.apply(service)
    entries = [{"driver_id": 7}, {"driver_id": 1}]
    expected = [{"trips": None, "rating": None}, {"trips": 11, "rating": 4.5}]
    assert service.get_feature_vectors(entries) == expected
    assert service.get_feature_vectors(pd.DataFrame(entries)) == expected
    assert service.get_feature_vectors([]) == []
    assert list(service.get_feature_vector(entries[1])) == ["trips", "rating"]


def test_passed_features_replace_stored_ones(store, stats):
    @on_demand_feature_view(sources=[stats[["rating"]]], mode="python", singleton=True)
    def doubled(row):
        return {"twice": 2 * row["rating"]}

    service = FeatureService(name="passing", features=[stats.select_all(), doubled])
    store.apply(service)
    passed = [{"rating": 1}, {"trips": 5}, {}]
    assert service.get_feature_vectors([{"driver_id": 1}] * 3, passed) == [
        {"rating": 1.0, "trips": 11, "twice": 2.0},
        {"rating": 4.5, "trips": 5, "twice": 9.0},
        {"rating": 4.5, "trips": 11, "twice": 9.0},
    ]


@pytest.mark.parametrize(
    ("passed", "complaint"),
    [([{"ratin": 1.0}], "ratin"), ([{"trips": 1.5}], "trips"), ([{"trips": 1}] * 2, "2")],
)
def test_bad_passed_features_are_refused(store, passed, complaint):
    with pytest.raises(InvalidError, match=complaint):
        store.get_online_features(["stats:trips"], [{"driver_id": 1}], passed_features=passed)


def test_an_on_demand_view_reads_a_window(store, activity, hour):
    @on_demand_feature_view(sources=[activity], mode="python", singleton=True)
    def scored(row):
        return {"score": row["usual"] * row["good"]}

    store.apply(scored)
    store.materialize_incremental()
    response = store.get_online_features(["scored:score"], [{"driver_id": 1}], at=hour(10))
    assert response.to_dict()["score"] == [4.25]


def test_mistakes_are_named_at_their_line(stats):
    with pytest.raises(TypeError, match="time_window must be a timedelta"):
        Aggregation("trips", "sum", "1h")
    with pytest.raises(TypeError, match="features must be a list"):
        stats.select("rating")
    with pytest.raises(TypeError, match="SQL predicate"):
        stats.filter(True)
    with pytest.raises(TypeError, match="a view or a query"):
        stats.join("activity")

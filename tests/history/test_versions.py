"""Minor and major versions, pins and time travel."""

from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from tiffin import FeatureService, FeatureView, Field, Schema, errors, types

A, B, LATER = ("NO", 1, 1.0), ("NO", 1, 2.0), ("NO", 2, 3.0)
PEOPLE = Field(name="people", dtype=types.Int64)


def now():
    return datetime.now(timezone.utc)


def test_each_commit_is_a_minor_version(gdp):
    assert gdp.view.version == "1.0"
    before = now()
    results = [gdp.ingest(("NO", number, 1.0)) for number in range(11)]
    assert [result.version for result in results] == [f"1.{n}" for n in range(1, 12)]
    assert gdp.view.log()[1:] == gdp.view.history()[1:] == results
    assert before <= results[0].time < results[1].time <= now()
    assert [len(gdp.rows(as_of=version)) for version in ("1.0", "1.1", "1.10", 1)] == [0, 1, 10, 11]


def test_a_schema_change_is_a_major_version_with_its_reason(gdp):
    gdp.ingest(A)
    view = gdp.view.create_new_version(schema=[*gdp.view.schema, PEOPLE], reason="new column")
    assert (view.version, view.log()[-1].reason) == ("2.0", "new column")
    assert view.schema.names == gdp.view.schema.names == ["country", "date", "gdp", "people"]
    assert view.ingest(gdp.table(LATER).append_column("people", [[5]])).version == "2.1"
    assert view.retrieve().to_arrow().select(["gdp", "people"]).to_pydict() == {
        "gdp": [1.0, 3.0],
        "people": [None, 5],
    }


def test_a_key_change_is_a_major_version(store, day):
    rows = {"a": [1, 1], "b": [1, 2], "at": [day(1), day(1)], "value": [10, 20]}
    view = store.register("v", store.extract_from_source(pa.table(rows)), ["a"], "at")
    view.ingest(rows)
    store.materialize_incremental()
    assert view.create_new_version(primary_key=["a", "b"], reason="finer").version == "2.0"
    assert view.ingest(rows).duplicates == 2
    store.materialize_incremental()
    assert store.get_online_features(["v:value"], rows).to_dict()["value"] == [10, 20]


def test_apply_starts_a_major_version_only_for_a_schema_or_key_change(gdp, store):
    def applied(schema, **arguments):
        view = FeatureView(
            name="gdp", schema=schema, primary_key=["country"], timestamp_field="date", **arguments
        )
        store.apply(view, reason="census")
        return view

    gdp.ingest(A)
    assert store.apply(store.get_feature_view("gdp")) == []
    assert applied(gdp.view.schema, description="Output").version == "1.1"
    view = applied([*gdp.view.schema, PEOPLE])
    assert (view.version, view.log()[-1].reason, gdp.rows()) == ("2.0", "census", [A])


def test_registering_again_changes_nothing_and_cannot_change_the_schema(gdp, new_gdp, store):
    gdp.ingest(A)
    assert new_gdp("gdp").view.version == "1.1"
    with pytest.raises(errors.InvalidError, match="version"):
        store.register("gdp", [*gdp.view.schema, PEOPLE], ["country"], "date")


def test_ingest_through_an_old_handle_lands_on_the_newest(gdp, store):
    gdp.ingest(A)
    gdp.ingest(B)
    old = store.get_feature_view("gdp", version="1.1")
    assert old.ingest(gdp.table(LATER)).version == "1.3"
    assert (old.version, gdp.tuples(old.retrieve()), gdp.rows()) == ("1.1", [A], [A, B, LATER])


def test_an_old_version_keeps_its_schema_and_pins_training(gdp, store):
    first = gdp.ingest(A)
    gdp.ingest(B)
    gdp.view.create_new_version([*gdp.view.schema[:2], PEOPLE])
    old = store.get_feature_view("gdp", version=first)
    assert (old.schema.names, gdp.tuples(old.retrieve())) == (["country", "date", "gdp"], [A])
    service = FeatureService(name="model", features=[old.with_name("then")])
    for features in (old, [old[["gdp"]]], service, ["gdp@1.1:gdp"]):
        assert gdp.trained("NO", 5, features) == 1.0
    assert gdp.trained("NO", 5, ["gdp@1:gdp"]) == 2.0
    assert store.get_feature_view("gdp", version=1).version == "1.2"


def test_two_versions_of_one_view_train_side_by_side(gdp, store, day):
    old = store.get_feature_view("gdp", version=gdp.ingest(A))
    gdp.ingest(B)
    entities = pa.table({"country": ["NO"], "event_timestamp": [day(1)]})
    job = store.get_historical_features(entities, [old.with_name("then"), "gdp:gdp"], True)
    assert job.to_arrow().select(["then__gdp", "gdp__gdp"]).to_pylist() == [
        {"then__gdp": 1.0, "gdp__gdp": 2.0}
    ]


def test_a_pinned_view_is_only_for_reading_history(gdp, store):
    old = store.get_feature_view("gdp", version=gdp.ingest(A))
    service = FeatureService(name="model", features=[old])
    with pytest.raises(errors.InvalidError, match="pinned"):
        store.apply(service)
    with pytest.raises(errors.InvalidError, match="pinned"):
        old.retrieve(as_of="1.0")
    with pytest.raises(errors.NotFoundError, match=r"gdp@1\.1"):
        store.get_online_features(service, [{"country": "NO"}])


def test_a_version_that_is_not_there_is_refused(gdp, new_gdp, store):
    with pytest.raises(errors.NotFoundError, match=r"1\.7"):
        store.get_feature_view("gdp", version="1.7")
    with pytest.raises(TypeError, match="as text"):
        store.get_feature_view("gdp", version=1.0)
    with pytest.raises(errors.InvalidError, match="belongs to view 'other'"):
        gdp.view.revert(new_gdp("other").ingest(A))
    with pytest.raises(errors.InvalidError, match="yesterday"):
        gdp.rows(as_of="yesterday")


@pytest.mark.parametrize(
    ("old", "value", "new", "kept"),
    [
        (types.Int32, 7, types.Int64, 7),
        (types.Int64, 7, types.Float64, 7.0),
        (types.Float32, 0.5, types.Float64, 0.5),
        (types.Int64, 7, types.String, "7"),
        (
            types.Date,
            date(2024, 1, 2),
            types.UnixTimestamp,
            datetime(2024, 1, 2, tzinfo=timezone.utc),
        ),
        (types.Decimal(4, 1), Decimal("1.5"), types.Decimal(9, 2), Decimal("1.50")),
        (types.Int64, 7, types.Int32, None),
        (types.Float64, 0.5, types.Float32, None),
        (types.String, "7", types.Int64, None),
    ],
    ids=str,
)
def test_a_major_version_keeps_the_values_of_a_type_that_widens(store, old, value, new, kept):
    key = Field(name="id", dtype=types.Int64)
    view = store.register("v", [key, Field(name="value", dtype=old)], ["id"], static=True)
    view.ingest({"id": [1], "value": [value]})
    store.materialize_incremental()
    view.create_new_version([key, Field(name="value", dtype=new)])
    store.materialize_incremental()
    assert view.retrieve().to_arrow()["value"].to_pylist() == [kept]
    assert store.get_online_features(["v:value"], {"id": [1]}).to_dict()["value"] == [kept]
    assert view.retrieve(as_of="1.1").to_arrow()["value"].to_pylist() == [value]
    assert view.ingest({"id": [1], "value": [kept]}).duplicates == 1


def test_a_feature_that_comes_back_has_its_old_values(gdp):
    gdp.ingest(A)
    schema = gdp.view.schema
    gdp.view.create_new_version([*schema[:2], PEOPLE])
    gdp.view.create_new_version(schema)
    assert gdp.rows() == [A]


def test_a_new_version_can_take_another_event_time(store, day):
    rows = {"id": [1, 1], "sold": [day(1), day(2)], "paid": [day(9), day(8)], "price": [10, 20]}
    view = store.register("v", store.extract_from_source(rows), ["id"], "sold")
    view.ingest(rows)
    store.materialize_incremental()
    view.create_new_version(timestamp_field="paid")
    store.materialize_incremental()
    assert store.get_online_features(["v:price"], {"id": [1]}).to_dict()["price"] == [10]
    assert view.ingest(rows).added == 0


def test_as_of_rebuilds_what_was_known_across_views(gdp, new_gdp, store, day):
    debt = new_gdp("debt")
    moments = [now()]
    commits = []
    for view, row in ((gdp, A), (debt, A), (gdp, B), (debt, B)):
        commits.append(view.ingest(row))
        moments.append(now())
    gdp.view.revert(commits[2])

    def known(as_of):
        entities = pa.table({"country": ["NO"], "event_timestamp": [day(5)]})
        job = store.get_historical_features(entities, ["gdp:gdp", "debt:gdp"], True, as_of=as_of)
        return tuple(job.to_arrow().to_pylist()[0].values())[2:]

    expected = [(None, None), (1.0, None), (1.0, 1.0), (2.0, 1.0), (2.0, 2.0)]
    assert list(map(known, moments)) == expected
    assert list(map(known, commits)) == [known(commit.time) for commit in commits] == expected[1:]
    assert (known("debt@1.1"), known(None)) == ((1.0, 1.0), (1.0, 2.0))
    assert gdp.rows(as_of=commits[1]) == gdp.rows(as_of=moments[2]) == [A]
    assert gdp.trained("NO", 5, as_of="1.2") == 2.0
    with pytest.raises(errors.InvalidError, match="@"):
        known("1.1")


def test_as_of_a_time_sees_online_rows_from_their_arrival(gdp):
    gdp.ingest_online(A)
    between = now()
    gdp.ingest_online(B)
    assert gdp.trained("NO", 1, as_of=between) == 1.0
    gdp.store.gc()
    assert (gdp.trained("NO", 1, as_of=between), gdp.rows(as_of=between)) == (1.0, [A])


def test_a_static_views_versions_count_from_their_arrival(store, day):
    schema = [Field(name="id", dtype=types.Int64), Field(name="name", dtype=types.String)]
    view = store.register("v", schema, ["id"], static=True)
    times = [day(-9000)]
    for name in ("first", "second", "first"):
        view.ingest([{"id": 1, "name": name}])
        times.append(now())
    job = store.get_historical_features(pa.table({"id": [1] * 4, "event_timestamp": times}), view)
    assert job.to_arrow()["name"].to_pylist() == ["first", "first", "second", "first"]


def test_retrieve_takes_a_range_with_both_ends(gdp, day):
    rows = [("NO", number, 1.0) for number in (3, 1, 0, 2)]
    gdp.ingest(*rows)
    assert gdp.rows(start_date_time=day(1), end_date_time="2024-01-03") == [rows[1], rows[3]]
    assert str(gdp.view.retrieve().to_df()["date"].dtype) == "datetime64[ns, UTC]"


def test_commits_outlive_the_definition(gdp, new_gdp, store):
    gdp.ingest(A)
    store.delete_feature_view("gdp")
    assert [commit.added for commit in store.log("gdp")] == [0, 1]
    assert new_gdp("gdp").rows() == [A]
    store.teardown()
    assert new_gdp("gdp").rows() == [A]


def test_schemas_are_compared_and_patched():
    old = Schema([Field(name="city", dtype=types.Int32, description="Where", min=0), PEOPLE])
    retyped = [PEOPLE, Field(name="CITY", dtype=types.Int64)]
    assert old.is_compatible_with(retyped, compare_data_types=False)
    assert not old.is_compatible_with(retyped, compare_data_types=True)
    assert not old.is_compatible_with([PEOPLE], compare_data_types=False)
    assert ["people" in line for line in old.differences_from(old[:1])] == [True]
    for compare, dtype in ((True, types.Int64), (False, types.Int32)):
        people, city = old.patch_from(retyped, compare_data_types=compare)
        assert (people, city.dtype, city.description, city.min) == (PEOPLE, dtype, "Where", 0)
    assert old["people"] is PEOPLE


def test_a_view_with_no_store_says_how_to_get_one():
    view = FeatureView(name="v", schema=[PEOPLE])
    assert view.version == "latest"
    with pytest.raises(errors.InvalidError, match=r"store\.apply"):
        view.ingest("people.csv")

"""Views that are SQL over other views."""

import pytest

from tiffin import FeatureView, errors, types

A, B, LATER = ("NO", 1, 1.0), ("NO", 1, 2.0), ("NO", 2, 3.0)
DOUBLED = "select country, date, 2 * gdp as gdp from {}"


def derive(store, name, sql, *inputs):
    view = FeatureView(
        name=name, sql=sql, inputs=inputs, primary_key=["country"], timestamp_field="date"
    )
    store.apply(view)
    return view


@pytest.fixture
def doubled(gdp, store):
    return derive(store, "doubled", DOUBLED.format("gdp"), gdp.view)


def test_it_joins_the_winners_of_its_inputs(gdp, new_gdp, store):
    gdp.ingest(A, B, LATER)
    new_gdp("debt").ingest(("NO", 1, 1.0))
    sql = "select country, date, debt.gdp / gdp.gdp as gdp from gdp join debt using (country, date)"
    ratio = derive(store, "ratio", sql, "gdp", "debt")
    assert ratio.schema["gdp"].dtype == types.Float64
    assert gdp.tuples(ratio.retrieve()) == [("NO", 1, 0.5)]
    assert (store.get_feature_view("ratio").sql, store.apply(ratio)) == (sql, [])


def test_it_follows_its_parents_commits_and_reverts(gdp, store, doubled):
    derive(store, "fourfold", DOUBLED.format("doubled"), doubled)

    def values(**options):
        return [gdp.trained("NO", 5, [f], **options) for f in ("doubled:gdp", "fourfold:gdp")]

    def served():
        return [gdp.served("NO", feature) for feature in ("doubled:gdp", "fourfold:gdp")]

    first = gdp.ingest(A)
    store.materialize_incremental()
    assert values() == served() == [2.0, 4.0]
    for row, expected in ((B, [4.0, 8.0]), (LATER, [6.0, 12.0])):
        bad = gdp.ingest(row)
        store.materialize_incremental()
        assert values() == served() == expected
        gdp.view.revert(bad)
        assert values() == served() == [2.0, 4.0]
        assert values(as_of=bad) == expected
    gdp.view.revert(first)
    assert values() == served() == [None, None]


def test_it_follows_an_online_ingest_and_an_erase(gdp, store, doubled):
    gdp.ingest_online(A, ("SE", 1, 4.0))
    store.materialize_incremental()
    assert gdp.served("NO", "doubled:gdp") == 2.0
    store.erase("country", "NO")
    assert gdp.served("NO", "doubled:gdp") is None
    assert gdp.tuples(doubled.retrieve()) == [("SE", 1, 8.0)]


def test_reading_it_runs_a_parents_lazy_ingest(gdp, doubled):
    gdp.view.ingest_lazy(gdp.file("gdp.csv", A))
    assert gdp.tuples(doubled.retrieve()) == [("NO", 1, 2.0)]


def test_it_refuses_direct_ingest_of_any_kind(gdp, store, doubled):
    path = gdp.file("gdp.csv", A)
    for load in (
        lambda: doubled.ingest(path),
        lambda: doubled.ingest_async(path),
        lambda: doubled.ingest_lazy(path),
        lambda: doubled.ingest_online(gdp.table(A)),
        lambda: doubled.schedule("nightly", path, "@daily"),
        lambda: store.write_to_online_store("doubled", gdp.table(A)),
        lambda: store.write_to_offline_store("doubled", gdp.table(A)),
    ):
        with pytest.raises(errors.InvalidError, match="derived"):
            load()
    assert gdp.tuples(doubled.retrieve()) == store.list_tasks() == []


@pytest.mark.parametrize(
    "sql",
    [
        "select * from 'gdp.csv'",
        "select * from read_csv('gdp.csv')",
        "select * from debt",
        "select * from gdp; select * from gdp",
        "copy gdp to 'out.csv'",
    ],
)
def test_it_reads_its_inputs_and_nothing_else(gdp, new_gdp, store, sql):
    gdp.file("gdp.csv", A)
    new_gdp("debt")
    with pytest.raises(errors.InvalidError, match="'leaky'"):
        derive(store, "leaky", sql, "gdp")


def test_it_cannot_lose_an_input_or_be_its_own(store, doubled):
    with pytest.raises(errors.TiffinError, match="doubled"):
        store.delete_feature_view("gdp")
    derive(store, "fourfold", DOUBLED.format("doubled"), doubled)
    with pytest.raises(errors.InvalidError, match=r"doubled|fourfold"):
        derive(store, "doubled", DOUBLED.format("fourfold"), "fourfold")

"""Where a guess about a user's file could give a wrong value, it is refused."""

import json

import pytest


@pytest.fixture
def ingested(repo, tiffin):
    def ingest(text, *flags, **options):
        (repo / "new.csv").write_text(text)
        result = tiffin("ingest", "new", "new.csv", "--key", "id", *flags, **options)
        if options:
            return result.stderr
        tiffin("retrieve", "new", "-o", "out.jsonl")
        return [json.loads(line)["v"] for line in (repo / "out.jsonl").read_text().splitlines()]

    return ingest


def test_a_point_between_semicolons_may_be_a_thousands_mark(ingested):
    text = "id;v\n1;1.234\n2;2.500\n3;12\n"
    assert "--decimal-mark" in ingested(text, code=1)
    assert ingested(text, "--decimal-mark", ",") == [1234, 2500, 12]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("id,v\n1,1.234\n", [1.234]),
        ("id;v\n1;1.234\n2;2.5\n", [1.234, 2.5]),
        ("id;v;w\n1;1.234;0.5\n", [1.234]),
        ("id;v;w\n1;1.234;0,5\n", [1234]),
        ("Exported 2024-01-01, by us\n\nid,v,w\n1,2,3\n", [2]),
        ("Sales report,,\nExported:,2024-01-01,\n,,\nid,v,w\n1,2,3\n", [2]),
        (",id,v\na,b,NA\nc,d,3\n", [None, 3]),
    ],
)
def test_the_rest_of_the_file_settles_it(ingested, text, values):
    assert ingested(text) == values


def test_a_time_that_was_not_read_as_one_leaves_no_other_in_its_place(ingested):
    text = "id,when,signup,v\n1,01-Jun-24,2020-01-01T00:00:00,5\n"
    assert "'when' and 'signup'" in ingested(text, code=1)
    assert ingested(text, "--time", "signup", "--type", "when=String") == [5]


@pytest.mark.parametrize(
    ("name", "time"), [("ts", 1704108600), ("ordered", "6/1/24"), ("ordered", "03/04/2024")]
)
def test_nor_in_entity_rows(repo, tiffin, applied, name, time):
    (repo / "labels.csv").write_text(f"driver_id,{name},churned\n1,{time},2024-12-01\n")
    refusal = tiffin("get-historical-features", "labels.csv", "-f", "stats:trips", code=1)
    assert f"'churned' and '{name}'" in refusal.stderr


@pytest.mark.parametrize("path", ["parts", "parts/*.csv"])
def test_a_training_set_is_not_written_where_its_source_would_read_it(repo, tiffin, path):
    (repo / "parts").mkdir()
    (repo / "stats.csv").rename(repo / "parts/a.csv")
    definitions = repo / "features.yaml"
    definitions.write_text(definitions.read_text().replace("stats.csv", f"'{path}'"))
    tiffin("apply")
    command = "get-historical-features", "labels.csv", "-f", "stats:trips", "-o"
    assert "is in the source of view 'stats'" in tiffin(*command, "parts/b.csv", code=1).stderr
    assert "is in the source" in tiffin("retrieve", "stats", "-o", "parts/b.csv", code=1).stderr
    assert [file.name for file in (repo / "parts").iterdir()] == ["a.csv"]
    for left_by_an_editor in "a.csv~", "a.csv.bak", "~$a.csv":
        (repo / "parts" / left_by_an_editor).write_text("not rows")
    tiffin(*command, "b.csv")


def test_monthly_rows_are_not_taken_for_a_static_table(ingested):
    said = ingested("id,month,v\n1,Jun-24,1\n1,Jul-24,2\n", code=1)
    assert "'month' may be a time" in said and "--static" in said


@pytest.mark.parametrize("code", ["2024.1.2", "12-MAR-01"])
def test_beside_a_plain_time_codes_that_look_like_dates_stay_text(ingested, code):
    assert ingested(f"id,ts,v\n1,2024-01-01,{code}\n") == [code]

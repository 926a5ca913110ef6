"""Training sets, materializing and online reads."""

import json
import subprocess

import pytest

BIG = 9007199254740993
HISTORY = ["get-historical-features", "-f", "stats:trips"]
ONLINE = ["get-online-features", "-f", "stats:trips"]
NOON = ["--at", "2024-01-01T12:00:00"]

pytestmark = pytest.mark.usefixtures("applied")


def column(records, name):
    return [record[name] for record in records]


def test_a_table_for_people(tiffin):
    assert tiffin("get-historical-features", "labels.csv", "--feature-service=ranking").stdout == (
        "driver_id  event_timestamp       rating  trips\n"
        f"1          2024-01-01T11:30:00Z  0.2     {BIG}\n"
        "2          2024-01-01T10:30:00Z  null    20\n"
        "1          2024-01-01T10:30:00Z  0.1     10\n"
    )


def test_a_long_result_is_cut_for_people_and_whole_for_scripts(tiffin, tiffin_json):
    sql = ["--sql", "SELECT l.* FROM 'labels.csv' l, range(1000)"]
    lines = tiffin(*HISTORY, *sql).stdout.splitlines()
    assert (len(lines), lines[-1]) == (23, "The first 20 of 3000 rows. -o FILE writes them all.")
    assert len(tiffin_json(*HISTORY, *sql)) == 3000


@pytest.mark.parametrize(
    ("arguments", "trips"),
    [
        (["labels.csv"], [BIG, 20, 10]),
        (["labels.csv", "--filter-by-created-timestamp"], [10, 20, 10]),
        (["--sql", "FROM 'labels.csv' WHERE driver_id = 2"], [20]),
        (["-s", "2024-01-01 10:30:00", "-e", "2024-01-01 11:00:00"], [BIG]),
        (["-d", '[{"driver_id": 1, "event_timestamp": "2024-01-01T11:00:00"}]'], [BIG]),
        (["-d", '[{"driver_id": 1, "event_timestamp": "2024-01-01T11:30:00+01:00"}]'], [10]),
    ],
)
def test_entity_rows(tiffin, tmp_path, arguments, trips):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    done = tiffin(*HISTORY, *arguments, "--json", env={"TMPDIR": str(scratch)})
    assert column(json.loads(done.stdout), "trips") == trips
    assert list(scratch.iterdir()) == []


def test_writing_a_file(run_tiffin, tmp_path):
    arguments = ["-c", "repo", *HISTORY, "repo/labels.csv", "--full-feature-names"]
    done = run_tiffin(*arguments, "-o", "out.jsonl", cwd=tmp_path)
    assert done.stdout == "Wrote 3 rows to out.jsonl\n"
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert column(rows, "stats__trips") == [BIG, 20, 10]


def test_a_misspelt_feature_writes_nothing(tiffin, repo):
    done = tiffin("get-historical-features", "labels.csv", "-fstats:trps", "-oout.csv", code=1)
    assert "trips" in done.stderr
    assert not (repo / "out.csv").exists()


def test_materialize_reports_its_rows(tiffin, tiffin_json):
    done = tiffin("materialize", "2024-01-01", "2024-01-01T10:00:00Z", "-v", "stats")
    heading, row = done.stdout.splitlines()
    assert heading.split("  ")[:5] == ["VIEW", " ROWS READ", "WRITTEN", "SKIPPED", "EXPIRED"]
    assert row.split()[2:5] == ["2", "0", "2"]
    assert "older than the view's TTL" in done.stderr
    assert tiffin_json(*ONLINE, "-edriver_id=1", *NOON)["trips"] == [10]

    (stats,) = tiffin_json("materialize", "--disable-event-timestamp", "--views", "stats")
    assert (stats["rows_read"], stats["written"], stats["skipped"]) == (3, 1, 1)
    assert tiffin_json(*ONLINE, "-edriver_id=1", *NOON)["trips"] == [BIG]

    tiffin("materialize", "--rebuild", "2024-01-01T10:00:00Z")
    assert tiffin_json("compact")["bytes_after"] > 0
    assert tiffin_json(*ONLINE, "-edriver_id=1", *NOON)["trips"] == [10]


@pytest.mark.usefixtures("materialized")
def test_nulls_are_explained_with_a_mend_that_works(tiffin):
    keys = ["-edriver_id=7", "-edriver_id=1", "-edriver_id=8", "-f", "stats:rating"]
    done = tiffin(*ONLINE, *keys)
    assert [line.split("  ")[-1] for line in done.stdout.splitlines()[1:]] == [
        "null (not found)",
        "null (expired)",
        "null (not found)",
    ]
    assert done.stderr.count("warning:") == 2
    assert "stats has no value for driver_id=7 and 1 more" in done.stderr
    assert "2024-01-01T11:00:00Z is older than the TTL of 2h" in done.stderr
    assert str(BIG) in tiffin(*ONLINE, *keys, *done.stderr.split()[-2:]).stdout
    assert tiffin("--log-level", "ERROR", *ONLINE, *keys).stderr == ""


@pytest.mark.usefixtures("materialized")
def test_wide_and_control_characters_keep_the_table_whole(tiffin):
    keys = ["-edriver_id=1", "-edriver_id=2", "-ecity=東京", "-ecity=Oslo"]
    table = tiffin("get-online-features", "-f", "visits:note", *keys).stdout
    rows = table.replace("東京", "wide").splitlines()
    start = rows[0].index("note")
    assert [row[start:] for row in rows] == ["note", "a=b", "\\u001b[2Jgone"]
    assert "\x1b" not in tiffin("entities", "describe", "\x1b[2J", code=1).stderr


@pytest.mark.usefixtures("materialized")
def test_under_the_name_feast_results_are_json(tiffin_program, repo, tmp_path):
    feast = tmp_path / "feast"
    feast.symlink_to(tiffin_program)
    online = subprocess.check_output([feast, *ONLINE, "-e", "driver_id=2", *NOON], cwd=repo)
    assert json.loads(online) == {"driver_id": [2], "trips": [20]}

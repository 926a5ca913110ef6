"""The verbs of history."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest

GDP = "country,date,gdp\n007,2024-01-02,1.5\nSE,2024-03-04,2.5\n"
KEYS = ["--key", "country", "--time", "date"]


@pytest.fixture
def gdp(tiffin, repo):
    (repo / "gdp.csv").write_text(GDP)
    (repo / "later.csv").write_text("country,date,gdp\nSE,2024-05-06,3.5\n")
    said = tiffin("ingest", "gdp", "gdp.csv", *KEYS).stdout
    assert said.endswith("\tgdp: Float64\ngdp 1.1: 2 rows added, 0 duplicates skipped\n")


@pytest.fixture
def values(tiffin_json):
    return lambda *flags: [row["gdp"] for row in tiffin_json("retrieve", "gdp", *flags)]


@pytest.fixture
def online(tiffin_json):
    return lambda: tiffin_json("get-online-features", "-e", "country=SE", "-f", "gdp:gdp")["gdp"]


@pytest.mark.usefixtures("gdp")
def test_ingest_log_retrieve_and_revert(tiffin, tiffin_json, repo, values, online):
    assert tiffin_json("ingest", "gdp", "gdp.csv", *KEYS)["duplicates"] == 2
    tiffin("ingest", "gdp", "later.csv")
    tiffin("materialize-incremental", "now")
    assert online() == [3.5]
    assert tiffin("revert", "gdp", "1.3").stdout == "gdp 1.4: reverted 1.3, which had 1 row\n"
    assert (online(), values()) == ([2.5], [1.5, 2.5])
    assert values("--as-of", "1.3", "--start", "2024-02-01") == [2.5, 3.5]

    log = tiffin("log", "gdp").stdout.splitlines()
    assert log[2].split()[:2] + log[2].split()[3:] == ["1.1", "ingest", "2", "0", "gdp.csv"]
    assert log[4].endswith("later.csv; reverted by 1.4")
    tiffin("retrieve", "gdp", "--end", "2024-01-02", "-o", "out.jsonl")
    assert json.loads((repo / "out.jsonl").read_text())["country"] == "007"

    rows = '[{"country": "SE", "event_timestamp": "2025-01-01"}]'
    training = ["get-historical-features", "-d", rows, "-f", "gdp:gdp"]
    assert tiffin_json(*training)[0]["gdp"] == 2.5
    assert tiffin_json(*training, "--as-of", "gdp@1.3")[0]["gdp"] == 3.5
    assert tiffin("feature-views", "list").stdout.splitlines()[1].split() == ["gdp", "country"]


@pytest.mark.usefixtures("gdp")
def test_only_flags_that_describe_a_view_register_one(tiffin, tiffin_json):
    assert "To register it, give --key" in tiffin("ingest", "gpd", "gdp.csv", code=1).stderr
    for flags in (["--key", "date"], ["--static"]):
        assert "another key or time" in tiffin("ingest", "gdp", "gdp.csv", *flags, code=1).stderr
    assert [view["name"] for view in tiffin_json("feature-views", "list")] == ["gdp"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.csv", "country,date,gdp\n007,01/02/2024,1.5\n"),
        ("in.jsonl", '{"country": "007", "date": "01/02/2024", "gdp": 1.5}\n'),
    ],
)
def test_an_ambiguous_date_is_refused_until_its_order_is_given(
    tiffin, tiffin_json, repo, name, text
):
    (repo / name).write_text(text)
    said = tiffin("ingest", "gdp", name, *KEYS, code=1).stderr
    assert "01/02/2024" in said
    assert "--date-order day_first or month_first" in said
    assert tiffin_json("feature-views", "list") == []
    tiffin("log", "gdp", code=1)
    for order, day in [("day_first", "2024-02-01"), ("month_first", "2024-01-02")]:
        assert tiffin_json("ingest", order, name, *KEYS, "--date-order", order)["version"] == "1.1"
        assert tiffin_json("retrieve", order) == [
            {"country": "007", "date": f"{day}T00:00:00Z", "gdp": 1.5}
        ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["\u221217.75", "2.5"], [-17.75, 2.5]),
        (["1\u00a0234,5", "\u221298\u202f765,125"], [1234.5, -98765.125]),
        (["5\u00a0400\u00a0000", "\u221242"], [5400000, -42]),
        (["12\u00a034", "1234\u00a0567"], ["12\u00a034", "1234\u00a0567"]),
        (["(1)", "007"], ["(1)", "007"]),
        (["(none)", "12"], ["(none)", "12"]),
    ],
)
def test_numbers_of_other_locales(tiffin, repo, values, cells, expected):
    rows = "".join(f"c{i};{cell}\n" for i, cell in enumerate(cells))
    (repo / "in.csv").write_text(f"country;gdp\n{rows}", encoding="utf-8")
    tiffin("ingest", "gdp", "in.csv", "--key", "country")
    assert values() == expected


@pytest.mark.parametrize("cell", ["(17.75)", "17.75-", "\uff11\uff0e\uff15", "#DIV/0!", "\u2013"])
def test_one_odd_number_does_not_make_a_column_text(tiffin, repo, values, cell):
    (repo / "in.csv").write_text(f"country,gdp\nNO,1.5\nSE,{cell}\n", encoding="utf-8")
    command = ["ingest", "gdp", "in.csv", "--key", "country"]
    assert f"row 2: column 'gdp': \"{cell}\"" in tiffin(*command, code=1).stderr
    tiffin(*command, "--type", "GDP=String")
    assert values() == ["1.5", cell]
    assert "is String" in tiffin(*command, "--type", "gdp=Float64", code=1).stderr


@pytest.mark.usefixtures("gdp")
def test_the_readers_flags(tiffin, repo, values):
    (repo / "odd.txt").write_text(
        "Land;date;gdp;x\nDK;2024-06-01;1,234;a\nFI;2024-06-02;?;b\nIS;2024-06-03;5;c\n"
    )
    command = ["ingest", "gdp", "odd.txt", "--rename", "Land=country", "--null-value", "?"]
    for mend in (["--format", "csv"], ["--ignore-extra-columns"], ["--decimal-mark", ","]):
        assert mend[0] in tiffin(*command, code=1).stderr
        command += mend
    assert "1 out of range" in tiffin(*command, "--end", "2024-06-02").stdout
    assert values() == [1.5, 2.5, 1.234, None]


@pytest.mark.usefixtures("gdp")
def test_a_credential_is_only_ever_a_variables_name(tiffin, repo):
    command = ["ingest", "gdp", "later.csv", "--credential"]
    assert "not set" in tiffin(*command, "token=GDP_TOKEN", code=1).stderr
    assert "hunter" not in tiffin(*command, "hunter-2", code=2).stderr
    assert "hunter" not in tiffin(*command, "token=hunter-2", code=1).stderr
    tiffin(*command, "token=GDP_TOKEN", "--lazy", env={"GDP_TOKEN": "hunter-2"})
    tiffin("retrieve", "gdp", env={"GDP_TOKEN": "hunter-2"})
    assert not any(b"hunter-2" in file.read_bytes() for file in repo.rglob("*") if file.is_file())


@pytest.mark.usefixtures("gdp")
def test_schema_and_new_version(tiffin, tiffin_json, repo):
    (repo / "wider.csv").write_text("country,date,gdp,debt\n12,2024-05-06,3,7\n")
    assert tiffin("schema", "gdp.csv").stdout.splitlines()[1].split() == ["country", "String"]
    assert tiffin_json("schema", "gdp.csv", "--view", "gdp")["compatible"]
    assert "debt" in tiffin("schema", "wider.csv", "--view", "gdp").stdout

    assert tiffin("new-version", "gdp", "wider.csv", "--reason", "debt").stdout.startswith(
        "gdp 2.0"
    )
    tiffin("ingest", "gdp", "wider.csv")
    rows = [(r["country"], r["gdp"], r["debt"]) for r in tiffin_json("retrieve", "gdp")]
    assert rows == [("007", 1.5, None), ("SE", 2.5, None), ("12", 3.0, 7)]
    assert tiffin_json("log", "gdp")[2]["reason"] == "debt"


def test_apply_records_its_reason_and_lists_derived_views(tiffin, tiffin_json, repo):
    text = """feature_views:
  - {name: a, primary_key: [k], schema: [{name: k, dtype: String}, {name: x, dtype: %s}]}
  - {name: b, primary_key: [k], inputs: [a], sql: "SELECT k, 2 * x AS y FROM a"}"""
    for dtype in ("Int32", "Int64"):
        (repo / "features.yaml").write_text(text % dtype)
        tiffin("apply", "--reason", f"as {dtype}")
    assert tiffin_json("log", "a")[-1]["reason"] == "as Int64"
    assert tiffin("feature-views", "list").stdout.splitlines()[2].split() == ["b", "k", "a"]


@pytest.mark.usefixtures("gdp")
def test_online_rows(tiffin, tiffin_program, repo, values, online):
    row = {"country": "SE", "date": "2024-09-09", "gdp": 9.5}
    tiffin("ingest", "gdp", "--online", json.dumps(row))
    assert online() == [9.5]
    piped = json.dumps([{**row, "gdp": 10.5}], indent=2).encode()
    subprocess.run(
        [tiffin_program, "ingest", "gdp", "--online", "-"], cwd=repo, input=piped, check=True
    )
    assert (online(), values()) == ([10.5], [1.5, 2.5, 9.5, 10.5])


@pytest.mark.usefixtures("gdp")
def test_jobs(tiffin, tiffin_json, repo, values):
    job = tiffin("ingest", "gdp", "later.csv", "--async").stdout.strip()
    assert "1 row added" in tiffin("jobs", "wait", job).stdout
    assert values() == [1.5, 2.5, 3.5]
    assert tiffin_json("jobs", "cancel", job)["status"] == "succeeded"

    (repo / "bad.csv").write_text("country,date,gdp\nNO,01/02/2024,1\n")
    bad = tiffin_json("ingest", "gdp", "bad.csv", "--async")["id"]
    assert "--date-order" in tiffin("jobs", "wait", bad, code=1).stderr
    assert [line.split()[3] for line in tiffin("jobs").stdout.splitlines()[1:]] == [
        "failed",
        "succeeded",
    ]
    assert "status: failed" in tiffin("jobs", "show", bad).stdout
    tiffin("jobs", "show", 99, code=1)


@pytest.fixture
def big(repo):
    with (repo / "big.csv").open("w") as file:
        file.write("country,date,gdp\n")
        file.writelines(f"c{i},2024-01-02,{i}.5\n" for i in range(1_500_000))


@pytest.mark.usefixtures("gdp", "big")
def test_a_stopped_ingest_adds_nothing(tiffin, tiffin_json, tiffin_program, repo, values):
    job = tiffin("ingest", "gdp", "big.csv", "--async").stdout.strip()
    assert "still running" in tiffin("jobs", "wait", job, "--timeout", 0, code=1).stderr
    assert tiffin("jobs", "cancel", job).stdout == f"Job {job}: cancelled\n"
    assert values() == [1.5, 2.5]

    with subprocess.Popen([tiffin_program, "ingest", "new", "big.csv", *KEYS], cwd=repo) as process:
        while len(tiffin_json("feature-views", "list")) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert len(tiffin_json("feature-views", "list")) == 1


@pytest.mark.usefixtures("gdp")
def test_schedules_and_lazy_tasks(tiffin, tiffin_json, repo, values):
    add = ["schedule", "add", "nightly", "--cron", "@daily", "-v", "gdp", "--ingest", "gdp.csv"]
    tiffin(*add, "--date-order", "day_first")
    assert "already" in tiffin(*add, code=1).stderr
    task = tiffin_json("schedule", "edit", "nightly", "--cron", "0 3 * * *", "--null-value", "?")
    assert task["options"] == {"date_order": "day_first", "null_values": ["?"]}
    assert (task["path"], task["next_run"][10:]) == (str(repo / "gdp.csv"), "T03:00:00Z")
    tiffin("schedule", "delete", "nightly")

    tiffin("ingest", "gdp", "gdp.csv", "--lazy")
    tiffin("schedule", "edit", "lazy:gdp", "--ingest", "later.csv")
    assert "at the next read" in tiffin("schedule", "list").stdout
    assert values() == [1.5, 2.5, 3.5]
    assert tiffin_json("schedule") == []


@pytest.mark.usefixtures("gdp")
def test_slips_are_told_their_mend(tiffin, repo):
    assert "did you mean 'country'?" in tiffin("erase", "contry", "SE", code=1).stderr
    assert ".parquet, .csv" in tiffin("retrieve", "gdp", "-o", "gdp.xlsx", code=1).stderr
    assert not (repo / "gdp.xlsx").exists()
    (repo / "text.csv").write_text("country,date,gdp\nSE,2024-05-06,high\n")
    assert "--change-types" in tiffin("ingest", "gdp", "text.csv", code=1).stderr


@pytest.mark.usefixtures("gdp")
def test_erase_gc_and_purge(tiffin, tiffin_json, repo, values):
    said = tiffin("erase", "country", "007").stdout
    assert said.startswith("Erased 1 row of history")
    assert f"{repo / 'gdp.csv'} (ingested)" in said
    assert tiffin("gc").stdout.startswith("Merged ")
    assert values("--as-of", "1.1") == [2.5]
    assert tiffin("purge", "gdp").stdout == "Destroyed 1 row in 1 commit.\n"
    assert values() == []


@pytest.mark.usefixtures("gdp")
@pytest.mark.parametrize("command", [["purge", "gdp"], ["erase", "country", "SE"]])
@pytest.mark.parametrize(
    ("flags", "answer", "done"), [([], "\n", False), ([], "y\n", True), (["--yes"], "", True)]
)
def test_a_person_is_asked_first(tiffin_program, repo, values, command, flags, answer, done):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer.encode())
    run = subprocess.run(
        [tiffin_program, *command, *flags],
        cwd=repo,
        stdin=terminal,
        capture_output=True,
        timeout=60,
    )
    os.close(keyboard)
    os.close(terminal)
    assert (b"[y/N]" in run.stderr) == (not flags)
    assert (run.returncode == 0) == (2.5 not in values()) == done


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ingest gdp", "needs a FILE"),
        ("ingest gdp f --online {}", "not both"),
        ("ingest gdp --online {} --async", "--async goes only with a FILE"),
        ("ingest gdp f --async --lazy", "not both"),
        ("ingest gdp f --lazy --key k", "cannot register"),
        ("ingest gdp f --time t --static", "not both"),
        ("ingest gdp f --date-order dmy", '--date-order takes "day_first" or "month_first"'),
        ("ingest gdp f --start soon", "--start: "),
        ("jobs wait x", "a number"),
        ("jobs stop 1", "`cancel ID`"),
        ("schedule add x --materialize", "needs --cron"),
        ("schedule list --cron @daily", "only with add and edit"),
    ],
)
def test_a_wrong_command_line(tiffin, line, message):
    assert message in tiffin(*line.split(), code=2).stderr

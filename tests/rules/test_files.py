"""Files as people and their tools write them: each is read rightly, or refused with its place."""

import gzip
import os
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tiffin.errors import InvalidError, TiffinError

from .repository import view
from .tables import MAY, exactly, hour, to_rows

LATER = "2030-01-01"
LONG = 2**53 + 1
FILLER = "".join(f"{i},{i},{i}\n" for i in range(10, 3010))


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def damaged(text):
    """Sound gzip, but for its checksum: one digit of the text has changed."""
    packed = gzip.compress(text.encode(), compresslevel=0)
    return packed[:20] + packed[20:].replace(b"5", b"6", 1)


def put(repo, files):
    for name, content in (files if isinstance(files, dict) else {"a.csv": files}).items():
        repo.write(f"data/{name}", content)


def read(repo, files, path="data", schema=None, **source):
    """Each feature's values for the keys 1 and 2. Text alone stands for the file a.csv."""
    put(repo, files)
    repo.apply(view(path, schema, **source))
    names = [field.name for field in repo.store.get_feature_view("v").features]
    entities = pa.table({"id": [1, 2], "event_timestamp": [LATER] * 2})
    job = repo.store.get_historical_features(entities, [f"v:{name}" for name in names])
    rows = to_rows(job.to_arrow())
    return {name: [row[name] for row in rows] for name in names}


def read_entities(repo, files):
    put(repo, files)
    repo.write("k.csv", "id,k\n1,7\n")
    repo.apply(view("k.csv"))
    return to_rows(repo.store.get_historical_features(repo.path / "data", ["v:k"]).to_arrow())


def cases(**named):
    return [pytest.param(*case, id=name) for name, case in named.items()]


# ---- The shape of a file

SAME_TABLE = {
    "no last newline": "id,x,y\n1,1.5,é\n2,1200,b",
    "windows": "\ufeffid,x,y\r\n1,1.5,é\r\n2,1200,b\r\n\r\n",
    "old mac": "id,x,y\r1,1.5,é\r2,1200,b\r",
    "mixed line ends": "id,x,y\r\n1,1.5,é\n2,1200,b\r",
    "lines of spaces": "  \nid,x,y\n \t \n1,1.5,é\n2,1200,b\n   ",
    "untidy and packed": {"a.csv.gz": gzip.compress("id,x,y\n1,1.5,é\r\n \n2,1200,b".encode())},
    "quoted": '"id","x","y"\n"1","1.5","é"\n"2","1,200","b"\n',
    "tabs": "id\tx\ty\n1\t1.5\té\n2\t1200\tb\n",
    "pipes": "id|x|y\n1|1.5|é\n2|1.2e3|b\n",
    "german": "sep=;\nid;x;y\n1;1,5;é\n2;1.200;b\n",
    "spaced": 'id, x, y\n1, 1.5, é\n2, +1200, "b"\n',
    "title": '"Stats,\nMay"\n\nid,x,y\n1,1.5,é\n2,1200,b\n',
    "padded title": "Stats,,\n,,\nid,x,y\n1,1.5,é\n,,\n2,1200,b\n,,\n",
    "frame index": ",id,x,y\n0,1,1.5,é\n1,2,1200,b\n",
    "trailing separators": "id,x,y,\n1,1.5,é,\n2,1200,b,\n",
    "float keys": "ID,x,y\n1.0,1.5,é\n2.0,1200,b\n",
    "two gzip members": {
        "A.CSV.GZ": gzip.compress("id,x,y\n1,1.5,é\n".encode()) + gzip.compress(b"2,1200,b\n")
    },
    "json array": {"a.json": '[{"id": 1, "x": 1.5, "y": "é"},\n{"y": "b", "x": 1200, "id": 2}]'},
    "empty files beside": {
        "a.csv": "id,x,y\n",
        "b.csv": "\n",
        "c.jsonl": "\n",
        "d.jsonl.gz": gzip.compress(b""),
        "e.parquet": parquet(id=[1, 2], x=[1.5, 1200], y=["é", "b"]),
        "_SUCCESS": "",
        "README.md": "notes",
    },
    "other orders and formats": {
        "a.csv": "id,x,y\n1,1.5,é\n",
        "b.parquet": parquet(Y=["b"], x=pa.array([1200], pa.int16()), id=[2]),
    },
}


@pytest.mark.parametrize("files", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_same_table_written_otherwise(repo, files):
    assert exactly(read(repo, files)) == exactly({"x": [1.5, 1200.0], "y": ["é", "b"]})


@pytest.mark.parametrize(
    ("files", "words"),
    cases(
        rows_wider_than_header=["id,x\n1,5,9\n2,6,7\n", r"a\.csv.*Line: 2.*as many fields"],
        one_wide_row=["id,x\n1,5\n2,6,7,8,9\n", r"a\.csv.*Line: 3"],
        one_column=["id\n1\n2,6\n3,4\n", r"a\.csv.*Line: 3"],
        second_table=["id,x\n1,5\nid,x,y\n2,6,7\n3,8,9\n", r"a\.csv.*Line: 3"],
        cut_short=["id,x,y\n1,5,1\n2,6", r"a\.csv.*Line: 3"],
        short_late=[f"id,x,y\n{FILLER}1,5\n2,3,4\n", r"a\.csv.*Line: 3002"],
        long_late=[f"id,x,y\n{FILLER}1,5,6,7\n", r"a\.csv.*Line: 3002"],
        open_quote=['id,x\n1,"a\n2,b\n', r"a\.csv.*Line: 2.*quote"],
        open_quote_in_header=['id,"x\n1,a\n', r"a\.csv: line 1.*quote"],
        ragged_after_mending=["id,x\r\n  \n1,5\r2,6,7\n", r"a\.csv.*Line: 4"],
        bad_gzip_sum=[{"a.csv.gz": damaged(f"id,x,y\n{FILLER * 9}")}, r"a\.csv\.gz.*damaged"],
        bad_json_sum=[{"a.jsonl.gz": damaged('{"id": 1, "x": 5}')}, r"a\.jsonl\.gz.*damaged"],
        no_gzip_sum=[{"a.csv.gz": gzip.compress(b"id,x\n1,5\n")[:-8]}, r"a\.csv\.gz.*cut short"],
        long_integers_beside_floats=[
            {"a.parquet": parquet(id=[1], x=[2**53 + 1]), "b.parquet": parquet(id=[2], x=[0.5])},
            "column 'x'.*would round",
        ],
        totals_under_numbers=["id,x\n1,5\n2,6\nTotal,\n", r"a\.csv, row 3: .*'Total'.*delete"],
        totals_under_times=["at,id,x\n2024-05-01,1,5\nSum:,,5\n", r"a\.csv, row 2: 'Sum:'"],
        totals_under_words=[
            'id;x\r\na;1.200,5\r\nb;2\r\n;\r\n"Grand total";1.202,5\r\n;\r\n',
            r"a\.csv, row 4: .*'Grand total'",
        ],
        totals_with_no_label=["id,y,x\n1,1,5\n2,2,6.5\n3,2,1\n,-,12.5\n,,4.2\n", r"row 4: '12.5'"],
        totals_over_a_note=["id,x\na,5\nb,6\nTotal,11\n,\nSource: ERP,\n", r"row 3: 'Total'"],
        totals_over_means=["id,x\n1,5\n2,6\nAll,11\nAverage,5.5\n", r"row 3: 'All'"],
        totals_late=[
            {
                "a.csv": "id,x,y\n",
                "b.csv.gz": gzip.compress(f"id,x,y\n{FILLER * 9} \n,TOTAL,1".encode()),
            },
            r"b\.csv\.gz, row 2700\d: .*'TOTAL'",
        ],
        units=["id,x,y\n,km,\n1,5,a\n2,6,b\n", r"a\.csv: row 1 .*units"],
        latin_1=["id,x\n1,é\n".encode("latin-1"), r"a\.csv: line 2 is not UTF-8"],
        utf_16=["id,x\n1,5\n".encode("utf-16"), r"a\.csv.*UTF-8"],
        same_name=["id,x,x\n1,5,6\n", r"a\.csv.*two columns are named 'x'"],
        own_name=[{"a.parquet": parquet(id=[1], tiffin_row=[5])}, r"a\.parquet.*'tiffin_row'"],
        empty=["", r"a\.csv is empty"],
        cut_gzip=[{"a.csv.gz": gzip.compress(f"id,x,y\n{FILLER}".encode())[:-99]}, r"a\.csv\.gz"],
        zstandard=[{"a.csv.zst": pa.compress(b"id\n1\n", "zstd", True)}, r"a\.csv\.zst.*gzip"],
        cut_json=[{"a.jsonl": '{"id": 1, "x": 5}\n{"id": 2, "x":'}, r"a\.jsonl.*Malformed"],
        not_an_object=[{"a.jsonl": '{"id": 1, "x": 5}\n7\n'}, r"a\.jsonl: row 2"],
        nameless_member=[
            {"a.jsonl": '{"id": 1, "x": 5}', "b.jsonl": '{"id": 2, "": 6}'},
            r"b\.jsonl: row 1",
        ],
        letter_case=[
            {"a.jsonl": '{"id": 1, "x": 5}\n{"id": 2, "X": 6}'},
            r"row 2 spells 'x' as 'X'",
        ],
        long_bad_line=[f"id,x\n1,{'a' * 5000},b\n", r"a\.csv.*Line: 2.*Columns: 2 Found: 3"],
        marks_of_two_files=[
            {"a.csv": "id;x\n1;1,5\n", "b.csv": "id,x\n2,1.234\n"},
            r"a\.csv, row 1.*decimal mark",
        ],
        cut_parquet=[
            {"a.parquet": parquet(id=[1], x=[5]), "b.parquet": parquet(id=[2], x=[6])[:-9]},
            r"b\.parquet",
        ],
        unknown_extension=[{"a.dat": "id,x\n1,5\n"}, r"a\.dat.*\.csv.*file_format"],
        text_beside_csv=[{"a.csv": "id,x\n1,5\n", "b.txt": "id,x\n2,6\n"}, r"b\.txt.*file_format"],
        delta_table=[{"a.parquet": parquet(id=[1]), "_delta_log/0.json": "{}"}, "Delta"],
    ),
)
def test_a_file_that_would_be_misread_is_refused(repo, files, words):
    with pytest.raises(TiffinError, match=words):
        read(repo, files)


def test_what_cannot_be_read_is_named(repo):
    put(repo, "id,x\n1,5\n")
    odd = repo.path / "data/b.csv"
    for make in lambda: odd.symlink_to("nowhere"), lambda: os.mkfifo(odd):
        make()
        with pytest.raises(TiffinError, match=r"b\.csv"):
            repo.apply(view())
        odd.unlink()
    with pytest.raises(TiffinError, match=r"no file at .*data/\*\.parquet"):
        repo.apply(view("data/*.parquet"))


# ---- Values


@pytest.mark.parametrize(
    ("files", "expected"),
    cases(
        namibia=["id,x\n1,NA\n2,NO\n", ["NA", "NO"]],
        missing_number=["id,x\n1,NA\n2,7\n", [None, 7]],
        empty_and_null=['id,x\n1,""\n2,\n3,a\n', ["", None]],
        postcode=["id,x\n1,007\n2,12\n", ["007", "12"]],
        too_long=["id,x\n1,123456789012345678901\n2,1\n", ["123456789012345678901", "1"]],
        long_beside_fraction=["id,x\n1,9007199254740993\n2,0.5\n", ["9007199254740993", "0.5"]],
        exact_beside_fraction=["id,x\n1,9007199254740994\n2,0.5\n", [9007199254740994.0, 0.5]],
        long_beside_fraction_in_json=[
            {"a.jsonl": '{"id":1,"x":9007199254740993}\n{"id":2,"x":0.5}'},
            ["9007199254740993", "0.5"],
        ],
        long_in_a_list=[
            {"a.jsonl": f'{{"id":1,"x":[{LONG},0.5]}}\n{{"id":2,"x":[{LONG**2}]}}'},
            [f"[{LONG},0.5]", f"[{LONG**2}]"],
        ],
        long_in_a_member=[
            {"a.jsonl": f'{{"id":1,"x":[{{"a":{LONG}}}]}}\n{{"id":2,"x":[{{"a":0.5}}]}}'},
            [f'[{{"a":{LONG}}}]', '[{"a":0.5}]'],
        ],
        long_in_a_member_of_its_own=[
            {"a.jsonl": f'{{"id":1,"x":{{"a":{LONG},"b":[1,0.5]}}}}'},
            [{"a": LONG, "b": [1.0, 0.5]}, None],
        ],
        long_in_another_files_list=[
            {"a.parquet": parquet(id=[1], x=[[LONG]]), "b.jsonl": '{"id":2,"x":[0.5]}'},
            [f"[{LONG}]", "[0.5]"],
        ],
        long_in_another_files_member=[
            {"a.parquet": parquet(id=[1], x=[{"a": LONG}]), "b.jsonl": '{"id":2,"x":{"a":0.5}}'},
            [f'{{"a":{LONG}}}', '{"a":0.5}'],
        ],
        long_beside_another_files_text=[
            {"a.parquet": parquet(id=[1], x=[LONG]), "b.csv": "id,x\n2,0.5\n"},
            [str(LONG), "0.5"],
        ],
        members_of_two_files=[
            {"a.jsonl": '{"id":1,"x":{"a":5,"b":1}}', "b.jsonl": '{"id":2,"x":{"a":0.5,"c":2}}'},
            [{"a": 5.0, "b": 1, "c": None}, {"a": 0.5, "b": None, "c": 2}],
        ],
        short_in_another_files_list=[
            {"a.parquet": parquet(id=[1], x=[[5]]), "b.jsonl": '{"id":2,"x":[0.5]}'},
            [[5.0], [0.5]],
        ],
        a_word_first=["id,x\n1,low\n2,6\n3,7\n", ["low", "6"]],
        a_sum_by_chance=["y,x,id\na,5,1\nb,6,2\n,11,7\n", [5, 6]],
        one_two_three=["y,id,x\na,1,1\nb,2,2\n,3,3\n", [1, 2]],
        a_firm_called_all=["x,id\nBP,1\nShell,2\nAll Oil,3\nEni,4\n", ["BP", "Shell"]],
        versions=["id,x\n1,2024.1.2\n2,2023.10.14\n", ["2024.1.2", "2023.10.14"]],
        only_dashes=["id,x\n1,-\n2,-\n", ["-", "-"]],
        a_firm_called_total=["x,id\nShell,1\nBP,7\nTotal,2\n", ["Shell", "Total"]],
        long_floats_in_json=[
            {"a.jsonl": '{"id":1,"x":[0.10000000000000001]}\n{"id":2,"x":[1e-7]}'},
            [[0.1], [1e-7]],
        ],
        line_ends_in_quotes=['id,x\r\n1,"a\n \r""b"\n2,c\r\n', ['a\n \r"b', "c"]],
        untidy_late=[f"id,x,y\n1,1,1\n{FILLER * 40}  \n2,5,1\r\n", [1, 5]],
        inches=['id,x\n1,5" nail\n2,6" nail\n', ['5" nail', '6" nail']],
        other_separators=["id,x\n1,a;b;c\n2,#d;e;f\n", ["a;b;c", "#d;e;f"]],
        fraction_late=[f"id,x,y\n1,1,1\n{FILLER}2,0.5,1\n", [1.0, 0.5]],
        booleans=["id,x\n1,TRUE\n2,false\n", [True, False]],
        three_decimals=["id,x\n1,1.200\n2,7\n", [1.2, 7.0]],
        points_by_another_column=["id;x;y\n1;1.200;4,5\n2;7;1\n", [1200, 7]],
        commas_by_another_column=['id,x,y\n1,"1,200",4.5\n2,7,1\n', [1200, 7]],
        a_list_proves_no_mark=['id,x,y\n1,1.200,"4,5"\n2,7,1\n', [1.2, 7.0]],
        day_first=["id,x\n1,01/02/2024\n2,13/02/2024\n", [date(2024, 2, 1), date(2024, 2, 13)]],
        month_first=["id,x\n1,01/02/2024\n2,1/13/2024\n", [date(2024, 1, 2), date(2024, 1, 13)]],
        zones=["id,x\n1,2024-05-01 02:00+02\n2,2024-05-01 1:00 PM\n", [MAY, hour(13)]],
        null_json_first=[{"a.jsonl": '{"id":1,"x":null}', "b.jsonl": '{"id":2,"x":5}'}, [None, 5]],
        null_parquet_first=[
            {"a.parquet": parquet(id=[1], x=[None]), "b.parquet": parquet(id=[2], x=[[1.5]])},
            [None, [1.5]],
        ],
        number_then_word=[
            {"a.parquet": parquet(id=[1], x=[5]), "b.parquet": parquet(id=[2], x=["s"])},
            ["5", "s"],
        ],
        integer_then_float=[
            {"a.parquet": parquet(id=[1], x=[5]), "b.parquet": parquet(id=[2], x=[0.5])},
            [5.0, 0.5],
        ],
        wider_decimal=[
            {
                "a.parquet": parquet(id=[1], x=[Decimal("10.5")]),
                "b.parquet": parquet(id=[2], x=[Decimal("0.25")]),
            },
            [Decimal("10.50"), Decimal("0.25")],
        ],
        empty_list_first=[
            {"a.parquet": parquet(id=[1], x=[[]]), "b.parquet": parquet(id=[2], x=[[5]])},
            [[], [5]],
        ],
        member_added_later=[
            {"a.jsonl": '{"id":1,"x":{"a":1}}', "b.jsonl": '{"id":2,"x":{"a":2,"b":3}}'},
            [{"a": 1, "b": None}, {"a": 2, "b": 3}],
        ],
        column_added_later=[{"a.csv": "id,y\n1,1\n", "b.csv": "id,x\n2,5\n"}, [None, 5]],
        duckdbs_own_names=[
            {"a.parquet": parquet(id=[1, 1], file_row_number=[9, 0], file_index=[9, 0], x=[1, 2])},
            [2, None],
        ],
    ),
)
def test_an_inferred_column(repo, files, expected):
    assert exactly(read(repo, files, static=True)["x"]) == exactly(expected)


@pytest.mark.parametrize(
    ("text", "dtype", "words"),
    [
        ('"1,200"', "Float64", "decimal_mark"),
        ("01/02/2024", "Date", "date_order"),
        ("01-Jun-24", "Date", "year of two digits"),
        ("45413.375", "UnixTimestamp", "too small"),
        ("1714521600000", "UnixTimestamp", "must count seconds"),
        ("2024-05-01 10:00 EST", "UnixTimestamp", "not a time"),
        ("#DIV/0!", "Float64", "#DIV/0!"),
        ("(3.5)", "Float64", "3.5"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_place(repo, text, dtype, words):
    with pytest.raises(InvalidError, match=rf"a\.csv, row 2: column 'x'.*{words}"):
        read(repo, f"id,x\n1,\n2,{text}\n", schema={"x": dtype}, static=True)


@pytest.mark.parametrize("form", ["{}\n{}\n", "[\n{},\n{}]"], ids=["lines", "array"])
def test_a_json_number_keeps_every_digit(repo, form):
    long = "1.000000000000000001"
    first = f'{{"id": 1, "d": {long}, "l": [ {long}, 2 ], "f": {long}, "s": "\\" {long}"}}'
    schema = {"d": "Decimal(38,18)", "l": "Array(Decimal(38,18))", "f": "Float64", "s": "String"}
    found = read(repo, {"a.json": form.format(first, '{"id": 2, "d": 0.1}')}, schema=schema)
    assert found == {
        "d": [Decimal(long), Decimal("0.1")],
        "l": [[Decimal(long), 2], None],
        "f": [1.0, None],
        "s": [f'" {long}', None],
    }


def test_options_settle_what_is_doubtful(repo):
    options = {"static": True, "decimal_mark": ",", "date_order": "day_first"}
    found = read(repo, "id;x;d\n1;1,200;01/02/2024\n", **options)
    assert found == {"x": [1.2, None], "d": [date(2024, 2, 1), None]}


@pytest.mark.parametrize(
    "files",
    [
        "id,x,y,z\n1,-999,-,-999.0\n2,5,a,-999000\n",
        "id,x,y,z\n1, -999 ,-,-999.00\n2,5,a,-999000\n",
        {"a.parquet": parquet(id=[1, 2], x=[-999, 5], y=["-", "a"], z=[-999.0, -999000.0])},
    ],
    ids=["csv", "padded", "parquet"],
)
def test_null_values(repo, files):
    found = read(repo, files, null_values=["-999", "-", "it's"])
    assert found == {"x": [None, 5], "y": [None, "a"], "z": [None, -999000]}


@pytest.mark.parametrize(
    "text",
    [
        "id,date,x\n1,20400101,5\n",
        "id,when,x\n1,2040-01-01,5\n",
        "id,ts,x\n1,2208988800,5\n",
        "id,when,x\n1,2040-01-01 10:00,5\n2,soon,6\n",
        "id,when,x\n1,1/2/40,5\n",
        "id,ordered,x\n1,01-Jun-40,5\n",
        "id,ordered,x\n1,2040.1.2,5\n",
    ],
)
def test_a_timed_table_is_never_taken_for_a_static_one(repo, text):
    """Its rows lie in the future, so to see one is a leak."""
    try:
        assert read(repo, text)["x"] == [None, None]
    except InvalidError as error:
        assert f"column '{text.split(',')[1]}'" in str(error)


@pytest.mark.parametrize("codes", [("20-11-45", "40-47-84"), ("2024.1.2", "2023.3.4")])
def test_codes_that_look_like_dates_are_not_taken_for_the_time(repo, codes):
    rows = "".join(f"{key},{code}\n" for key, code in enumerate(codes, 1))
    with pytest.raises(InvalidError, match=r"column 'x' may be a time; .* set static"):
        read(repo, "id,x\n" + rows)
    assert read(repo, "id,x,ts\n" + rows.replace("\n", ",2024-01-01\n"))["x"] == list(codes)


@pytest.mark.parametrize("months", [("Jun-40", "Jul-40"), ("2040-06", "2040-07"), (6, 7)])
def test_a_table_whose_keys_repeat_is_static_only_if_it_says_so(repo, months):
    text = "id,bill_month,x\n1,{},1\n2,{},5\n1,{},2\n".format(months[0], *months)
    with pytest.raises(InvalidError, match=r"a key has several rows.* set static"):
        read(repo, text)
    assert read(repo, text, static=True)["x"] == [2, 5]


def test_keys_may_repeat_here_and_there_but_not_all_over(repo):
    def table(repeats):
        return "id,mois,x\n" + "".join(f"{n % 100},{n // 100},{n}\n" for n in range(100 + repeats))

    assert read(repo, table(2))["x"] == [101, 2]
    with pytest.raises(InvalidError, match="a key has several rows"):
        read(repo, table(100))


@pytest.mark.parametrize("second", ["2024-06-05", "2024-06-05 00:00"])
def test_entity_rows_with_two_times_must_choose(repo, second):
    read(repo, "id,ts,x\n1,2024-06-05 00:00,5\n")
    rows = repo.write("rows.csv", f"id,signup,cutoff\n1,2024-01-05 10:00,{second}\n")
    with pytest.raises(InvalidError, match="time columns 'signup' and 'cutoff'"):
        repo.store.get_historical_features(rows, ["v:x"]).to_arrow()


def test_entity_rows_are_not_told_of_a_setting_that_they_lack(repo):
    read(repo, "id,ts,x\n1,2024-06-05 00:00,5\n")
    rows = repo.write("rows.csv", "id,event_timestamp\n1,01/02/2024\n")
    with pytest.raises(InvalidError, match=r"month first; write it like 2024-01-31$"):
        repo.store.get_historical_features(rows, ["v:x"]).to_arrow()


def test_text_that_looks_like_dates_puts_the_time_column_in_doubt(repo):
    with pytest.raises(InvalidError, match="several time columns, such as 'shipped' and 'ordered'"):
        read(repo, "id,ordered,shipped,x\n1,01-Jun-24,2024-06-05 00:00,5\n")
    assert read(repo, "id,ordered,ts,x\n1,01-Jun-24,2024-06-05 00:00,5\n")["x"] == [5, None]

    def train(rows):
        return repo.store.get_historical_features(rows, ["v:x"]).to_arrow()["x"].to_pylist()

    def table(text):
        return pa.table({"id": [1], "ordered": [text], "shipped": [date(2024, 6, 6)]})

    dates = "01JUN2024", "June 1st, 24", "Sat Jun 01 10:00:00 UTC 2024", "1-Okt-24", "2024年6月1日"
    file = repo.write("rows.csv", "id,ordered,shipped\n1,01-Jun-24,2024-06-06\n")
    for rows in file, *map(table, dates):
        with pytest.raises(InvalidError, match="time columns 'shipped' and 'ordered'"):
            train(rows)
    for text in "12-ABC-34", "1.2.3", "12 Market 5", "May 2024":
        assert train(table(text)) == [5]


# ---- Paths and names


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data", [4, 2]),
        ("data/*.csv", [1, 2]),
        ("data/[b-z].csv", [None, 2]),
        ("data/**/a.csv", [4, None]),
        ("data/_*.csv", [3, None]),
    ],
)
def test_globs(repo, path, expected):
    rows = {"a.csv": "1,1", "b.csv": "2,2", "_c.csv": "1,3", "z/z/a.csv": "1,4", ".d.csv": "2,5"}
    files = {name: f"id,x\n{row}\n" for name, row in rows.items()}
    assert read(repo, files, path)["x"] == expected


def test_a_declared_format_takes_every_file(repo):
    files = {"a.txt": "id,x\n1,5\n", "b.csv": "id,x\n2,6\n"}
    assert read(repo, files, file_format="csv") == {"x": [5, 6]}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_partitions_are_columns(repo, name):
    content = parquet(x=[5]) if name == "a.parquet" else "x\n5\n"
    folders = ["id=1/c=NA/d=a%2Fb", "id=2/c=NO/d=__HIVE_DEFAULT_PARTITION__"]
    found = read(repo, {f"{folder}/{name}": content for folder in folders})
    assert found == {"x": [5, 5], "c": ["NA", "NO"], "d": ["a/b", None]}


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_quotes_and_wildcards_in_paths_and_names_stay_text(repo, extension):
    name = """x"); DROP TABLE t; -- it's *%s"""
    dtypes = {"id": "Int64", name: "Int64"}
    repo.write(f"data/it's [a]*?.{extension}", [(1, 5)], dtypes)
    repo.write(f"data/it's abc.{extension}", [(2, 6)], dtypes)
    assert read(repo, {}, f"data/it's [a]*?.{extension}") == {name: [5, None]}


def test_field_mapping_and_computed_columns(repo):
    found = read(
        repo,
        "Driver,day,h,a,b\n1,2024-05-01,3,NA,2\n2,2024-05-01,4,1.5,3\n",
        schema={"a": "Int64", "b": "Float64", "twice": "Float64", "moment": "UnixTimestamp"},
        timestamp_field="at",
        field_mapping={"Driver": "id", "a": "b", "b": "a"},
        columns={"at": "day + to_hours(h)", "moment": "day + to_hours(h)", "twice": "2 * a -- !"},
    )
    assert found == {
        "a": [2, 3],
        "b": [None, 1.5],
        "twice": [None, 3],
        "moment": [hour(3), hour(4)],
    }


# ---- Entity files


def test_entity_files_keep_name_order_whatever_their_schemas(repo):
    files = {
        "a.parquet": parquet(id=[1]),
        "b.parquet": parquet(id=[2], x=[1]),
        "c.csv": "id\n3\n",
        "d.parquet": parquet(id=[4]),
        "e.parquet": parquet(id=[5]),
    }
    assert [row["id"] for row in read_entities(repo, files)] == [1, 2, 3, 4, 5]


def test_an_entity_file_keeps_its_rows_and_values(repo):
    assert read_entities(repo, ",id,,code\n0,1,9,007\n1,,,\n") == [
        {"id": 1, "column_3": 9, "code": "007", "k": 7},
        {"id": None, "column_3": None, "code": None, "k": None},
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    cases(
        json=[{"a.jsonl": f'{{"id":1,"x":[{LONG},0.5]}}'}, [f"[{LONG},0.5]"]],
        parquet=[
            {"a.parquet": parquet(id=[1], x=[LONG]), "b.parquet": parquet(id=[2], x=[0.5])},
            [str(LONG), "0.5"],
        ],
        member=[
            {"a.parquet": parquet(id=[1], x=[{"a": LONG}]), "b.jsonl": '{"id":2,"x":{"a":0.5}}'},
            [f'{{"a":{LONG}}}', '{"a":0.5}'],
        ],
        float_32=[
            {"a.csv": "id,x\n1,16777217\n", "b.parquet": parquet(id=[2], x=pa.array([0.5], "f4"))},
            [16777217, 0.5],
        ],
    ),
)
def test_an_entity_file_keeps_long_integers_beside_fractions(repo, files, expected):
    assert [row["x"] for row in read_entities(repo, files)] == expected


def test_entity_files_with_maps_of_integers_and_of_floats_are_refused(repo):
    def file(value, type):
        return parquet(id=[1], x=pa.array([{"a": value}], pa.map_(pa.string(), type)))

    files = {"a.parquet": file(LONG, pa.int64()), "b.parquet": file(0.5, pa.float64())}
    with pytest.raises(InvalidError, match=r"column 'x' is .*a\.parquet.*b\.parquet; give it one"):
        read_entities(repo, files)


def test_a_row_of_totals_is_no_entity_and_is_not_ingested(repo):
    with pytest.raises(InvalidError, match=r"row 3: 'Total' starts"):
        read_entities(repo, "id,k\n1,2\n2,2\nTotal,4\n")
    with pytest.raises(InvalidError, match=r"row 3: 'Total' starts"):
        repo.store.get_feature_view("v").ingest(repo.path / "data")


def test_a_time_out_of_range_matters_only_as_the_rows_time(repo):
    (row,) = read_entities(repo, "id,event_timestamp,until\n1,2024-05-01 00:00,9999-12-31 00:00\n")
    assert row == {"id": 1, "event_timestamp": MAY, "until": "9999-12-31 00:00", "k": 7}
    with pytest.raises(InvalidError, match=r"row 2: column 'event_timestamp'.*out of range"):
        read_entities(repo, "id,event_timestamp\n1,2024-05-01 00:00\n1,9999-12-31 00:00\n")


def test_nested_json_passes_through_an_entity_file(repo):
    lines = '{"id": 1, "o": {"t": "2024-05-01T02:00:00+02:00"}}\n{"id": 2, "o": {"s": "a"}}\n'
    first, second = read_entities(repo, {"a.jsonl": lines})
    assert first["o"]["t"].value == MAY
    assert second["o"] == {"t": None, "s": "a"}

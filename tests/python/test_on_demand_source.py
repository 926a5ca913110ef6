"""Functions as source text: what is captured, what is refused, and what is inferred."""

import importlib
import json
import os
import subprocess
import sys
import textwrap

import pytest

from tiffin import FeatureView, Field, OnDemandFeatureView, RequestSource
from tiffin._functions import run
from tiffin.errors import InvalidError, UnsupportedError
from tiffin.types import Array, Float64, Int64, String

REQUEST = RequestSource(name="request", schema=[Field(name="x", dtype=Int64)])


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load(main="...", helpers="...")` writes modules, and gives the function `main.f`."""
    monkeypatch.syspath_prepend(tmp_path)
    before = set(sys.modules)

    def load(**modules):
        for name, text in modules.items():
            path = tmp_path / f"{name.replace('__', '/')}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module("main").f

    yield load
    for name in set(sys.modules) - before:
        if name.partition(".")[0] in ("main", "helpers", "lib"):
            del sys.modules[name]


def view(udf, schema=None, **arguments):
    arguments = {"sources": [REQUEST], "mode": "python", "singleton": True} | arguments
    return OnDemandFeatureView(name="v", udf=udf, schema=schema, **arguments)


CAPTURED = {
    "imports": {
        "main": """
            import math, os.path, xml.sax.saxutils
            import numpy as np
            from datetime import datetime, timezone
            from numpy import log1p
            from random import Random
            from pandas import NA, Series
            def f(row):
                x = row["x"]
                return {"y": str([
                    math.sqrt(x), os.path.join("a", "b"), xml.sax.saxutils.escape("<"), NA,
                    np.linalg.norm([x, 4]), log1p(x), datetime.fromtimestamp(x, timezone.utc),
                    Random(x).random(), Series([x]).sum(),
                ])}
        """
    },
    "constants": {
        "main": """
            import collections, datetime as dt, decimal, logging, pathlib, re, zoneinfo
            import numpy as np, pandas as pd
            log = logging.getLogger("mine")
            DATA = [
                None, True, 2**70, -0.0, float("nan"), float("-inf"), "é'\\n", b"\\xff", (1,), (),
                {"b": 1, "a": {2: [3]}}, frozenset({1}), set(), range(1, 9, 2), int,
                decimal.Decimal("1.50"), dt.date(2024, 2, 29), dt.time(9), dt.timedelta(-1, 5),
                dt.datetime(2024, 1, 1, tzinfo=dt.timezone.utc), pathlib.Path("a/b"),
                dt.datetime(2024, 6, 1, tzinfo=zoneinfo.ZoneInfo("UTC")), re.compile("a+", re.I),
                np.array([[0.1, np.nan]], "f4"), np.int8(3), pd.Timestamp("2024-01-01", tz="UTC"),
                pd.Timestamp("2024-01-01 00:00:00.000000001"), pd.Timedelta(-5),
                collections.defaultdict(list, a=[1]), collections.OrderedDict(a=1),
            ]
            def f(row):
                return {"y": repr(DATA) + log.name}
        """
    },
    "sibling modules with the same names": {
        "helpers": """
            SCALE = 10
            def round(x): return x * SCALE + 1
            def scale(x): return round(x)
        """,
        "lib__deep": "SCALE = 1000\ndef scale(x): return x * SCALE",
        "main": """
            import helpers, lib.deep
            from helpers import scale as other
            SCALE = 3
            def f(row):
                scale = round(row["x"] * 1.6)
                return {"y": [scale, SCALE, helpers.scale(2), other(3), lib.deep.scale(4),
                              helpers.SCALE]}
        """,
    },
    "imports inside the function": {
        "helpers": "A = 4\ndef twice(x): return 2 * x",
        "lib__deep": "B = 5",
        "main": """
            def f(row):
                import math, helpers
                from helpers import twice as double
                from lib import deep
                try:
                    import no_such_package
                except ImportError:
                    no_such_package = 7
                return {"y": [double(row["x"]), helpers.A, deep.B, math.ceil(0.5), no_such_package]}
        """,
    },
    "scopes": {
        "helpers": "n = [7]\ndef first(): return n[0]",
        "main": """
            from typing import TYPE_CHECKING
            from helpers import first
            if TYPE_CHECKING:
                from nowhere import Row
            n = [1, 2]
            def f(row: "Row") -> "Row":
                total: Row = first()
                def add(n):
                    nonlocal total
                    total += n
                add(sum([n for n in n]))
                return {"y": [total, (lambda n=n: n[1])(), *[w for v in n if (w := v * 2)], w]}
        """,
    },
    "closures, defaults and decorators": {
        "main": """
            import functools
            def traced(inner):
                @functools.wraps(inner)
                def outer(*arguments):
                    return inner(*arguments) + 1
                return outer
            def times(k):
                return lambda x: x * k
            double, triple = times(2), times(3)
            K = 5
            @traced
            def add(x, k=K, *, then=double):
                return then(x + k)
            K = 6
            @functools.lru_cache(maxsize=8)
            def fib(n):
                return n if n < 2 else fib(n - 1) + fib(n - 2)
            cube = functools.partial(pow, exp=3)
            def f(row):
                return {"y": [add(row["x"]), triple(2), fib(80), K, cube(2)]}
        """
    },
    "a table of functions, and state": {
        "main": """
            _model = None
            def model():
                global _model
                if _model is None:
                    _model = {"weight": 3}
                return _model
            def down(x): return 0 if x == 0 else STEPS["down"](x - 1) + 1
            STEPS = {
                "down": down,
                "weigh": lambda x: x * model()["weight"],
            }
            def f(row):
                return {"y": [down(row["x"]), STEPS["weigh"](2)]}
        """
    },
}

REBUILD = """
import json, sys
function = json.load(sys.stdin)
exec(function["source"], scope := {})
print(json.dumps(scope[function["name"]]({"x": 3})))
"""


@pytest.mark.parametrize("case", CAPTURED)
def test_the_text_alone_gives_the_same_result_in_a_new_process(load, case):
    function = load(**CAPTURED[case])
    stored = json.dumps(view(function)._to_json()["function"])
    command = [sys.executable, "-I", "-c", REBUILD]
    rebuilt = subprocess.run(command, input=stored, capture_output=True, text=True)
    assert rebuilt.stderr == ""
    assert json.loads(rebuilt.stdout) == function({"x": 3})


def test_the_text_does_not_depend_on_hashing_comments_or_what_else_is_in_the_file(tmp_path):
    script = textwrap.dedent("""
        from tiffin._capture import capture
        from math import floor
        WORDS = {"a", "b", "c", "d", "e"}
        def f(row):
            return {"y": floor(row["x"]) in WORDS}  # COMMENT
        print(capture(f)["source"], end="")
    """)
    texts = set()
    for seed, extra in (("1", ""), ("2", "import decimal\nUNUSED = 1\n")):
        (tmp_path / "script.py").write_text(extra + script.replace("COMMENT", seed))
        env = os.environ | {"PYTHONHASHSEED": seed}
        texts.add(subprocess.check_output([sys.executable, tmp_path / "script.py"], env=env))
    assert texts == {
        b"from math import floor\n\n"
        b"def f(row):\n    return {'y': floor(row['x']) in WORDS}\n\n"
        b"WORDS = set(['a', 'b', 'c', 'd', 'e'])\n"
    }


@pytest.mark.parametrize(
    ("before", "result", "message"),
    [
        ("import threading; LOCK = threading.Lock()", "LOCK", "'LOCK' holds a lock.*inside a func"),
        ("class Model: pass\nMODELS = [Model()]", "MODELS", "'MODELS' holds a Model.*installed"),
        ("class Model: pass", "Model", "'Model' holds the class Model"),
        ("import main", "vars(main)", "'main' holds one of the repository's modules"),
        ("import main", "main.absent", "the module main has no 'absent'"),
        ("", "1 if row else absent", "f uses 'absent', which is not defined"),
        ("exec('def g(): return 1')", "g()", "the source of 'g' cannot be found"),
        ("A = [lambda: 1, lambda: 2]", "A[0]()", "several lambdas.*a line of its own"),
        ("BIG = 'x' * 2_000_000", "len(BIG)", "the limit is 1048576; read large data from a file"),
        ("", "row['typo']", "KeyError: 'typo' in f, at `return .*Its inputs are x.*sample="),
        ("", "__import__('no_such_package')", "ModuleNotFoundError"),
        ("", "row['x'] / 2", "'y' is Int64, but for a sample row the function gave 0.5"),
        ("", "[1]", r"'y' is Int64, but .* gave \[1\]"),
    ],
)
def test_what_cannot_work_is_named(load, before, result, message):
    function = load(main=f"{before}\ndef f(row):\n    return {{'y': {result}}}")
    with pytest.raises(InvalidError, match=f"^on-demand view 'v': .*{message}"):
        view(function, [Field(name="y", dtype=Int64)])._to_json()


@pytest.mark.parametrize(
    "line",
    [
        "URL = 'https://me:' + os.environ['SHOP_KEY'] + '@localhost'",
        "URL = {'headers': [os.getenv('SHOP_KEY')]}",
        "URL = os.environ['SHOP_KEY'].encode()",
        "URL = PASSWORD = 'drowssap'[::-1] * 2",
    ],
)
def test_a_credential_is_never_captured(load, monkeypatch, line):
    monkeypatch.setenv("SHOP_KEY", secret := os.urandom(8).hex())
    used = "PASSWORD" if "PASSWORD" in line else "URL"
    function = load(main=f"import os\n{line}\ndef f(row):\n    return {{'y': len({used})}}")
    with pytest.raises(InvalidError, match=r"holds a credential.*inside the function") as caught:
        view(function)._to_json()
    assert secret not in str(caught.value)


def test_text_that_the_file_spells_out_is_no_credential(load, monkeypatch):
    monkeypatch.setenv("STAGE", "production")
    function = load(main="PAD_TOKEN = 'production'\ndef f(row): return {'y': PAD_TOKEN}")
    assert "PAD_TOKEN = 'production'" in view(function)._to_json()["function"]["source"]


def test_a_repository_that_is_itself_installed(load, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    library = "K = 2\ndef make():\n    def f(row): return {'y': K * row['x']}\n    return f"
    function = load(**{"site-packages__lib": library}, main="import lib\nf = lib.make()")
    source = view(function)._to_json()["function"]["source"]
    assert source == "def f(row):\n    return {'y': K * row['x']}\n\nK = 2\n"


def test_a_sample_gives_the_values_that_a_function_needs():
    request = RequestSource(name="request", schema=[Field(name="currency", dtype=String)])

    def f(row):
        return {"rate": {"EUR": 1.1}[row["currency"]]}

    with pytest.raises(InvalidError, match="KeyError: 'hello world'"):
        view(f, sources=[request])._to_json()
    with pytest.raises(InvalidError, match="sample names 'money'; the inputs are currency"):
        view(f, sources=[request], sample={"money": "EUR"})._to_json()
    stored = view(f, sources=[request], sample={"currency": "EUR"})._to_json()
    assert stored["schema"] == [{"name": "rate", "dtype": "Float64"}]


def test_the_schema_is_inferred_without_the_inputs():
    import pandas as pd

    def f(frame):
        x = frame["x"]
        when = pd.to_datetime(x, unit="D", utc=True)
        return frame.assign(i=x * 2, r=x / 2, b=x > 0, s=x.astype(str), t=when, a=[[1, 0.5]])

    schema = view(f, mode="pandas", singleton=False)._to_json()["schema"]
    assert {field["name"]: field["dtype"] for field in schema} == {
        "i": "Int64",
        "r": "Float64",
        "b": "Bool",
        "s": "String",
        "t": "UnixTimestamp",
        "a": str(Array(Float64)),
    }


@pytest.mark.parametrize(
    ("mode", "body", "message"),
    [
        ("pandas", "{'y': [1]}", "returned a dict; in pandas mode return a DataFrame"),
        ("pandas", "row.assign(y=1).head(0)", "returned 0 rows for 1"),
        ("pandas", "row", "did not return 'y', which the schema lists; it returned 'x'"),
        ("python", "[1]", "returned a list; in python mode return a dict"),
        ("python", "{'y': 1}", "as a list with a value for each of its 1 rows; with singleton"),
        ("singleton", "{'z': 1}", "did not return 'y'"),
        ("singleton", "None", "returned a NoneType"),
    ],
)
def test_a_wrong_shape_is_named(load, mode, body, message):
    function = load(main=f"def f(row): return {body}")
    arguments = {} if mode == "singleton" else {"mode": mode, "singleton": False}
    with pytest.raises(InvalidError, match=message):
        view(function, [Field(name="y", dtype=Int64)], **arguments)._to_json()


@pytest.mark.parametrize(
    "argument",
    [
        {"write_to_online_store": True},
        {"mode": "substrait"},
        {"aggregations": [object()]},
        {"explode": True},
        {"enabled": False},
    ],
)
def test_what_tiffin_lacks_is_refused_by_name(argument):
    with pytest.raises(UnsupportedError, match=f"does not support {next(iter(argument))}"):
        view(len, **argument)


def test_a_function_is_tried_on_the_types_that_apply_infers(empty_store, stats):
    def f(row):
        return {"twice": row["trips"] * 2, "half": row["rating"] / 2}

    stats = FeatureView(name="stats", entities=stats._entities, source=stats.source)
    with pytest.raises(InvalidError, match=r"KeyError: 'rating'.*Its inputs are trips\."):
        empty_store.apply(view(f, [Field(name="twice", dtype=Int64)], sources=[stats[["trips"]]]))
    assert empty_store.list_feature_views() == []
    empty_store.apply(view(f, sources=[stats]))
    applied = empty_store.get_on_demand_feature_view("v")
    assert [(f.name, f.dtype) for f in applied.schema] == [("twice", Int64), ("half", Float64)]


def call_pandas(body, inputs, outputs=("y",)):
    """`inputs` maps "name:dtype" to values."""
    function = {
        "mode": "pandas",
        "function": {"name": "f", "source": f"import numpy as np\ndef f(df): return {body}"},
        "inputs": [dict(zip(("name", "dtype"), key.split(":"), strict=True)) for key in inputs],
        "outputs": [{"name": name, "dtype": "String"} for name in outputs],
    }
    return run(json.dumps(function), {key.split(":")[0]: list(v) for key, v in inputs.items()})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("df.a + 1", [2**60 + 2, None, 8, None]),
        ("df.a + df.b", [2**60 + 2, None, None, None]),
        ("np.where(df.a > 5, 'many', 'few')", ["many", "few", "many", "few"]),
        ("(df.b > 1).astype(int)", [0, 1, 0, 0]),
        ("df.b.apply(lambda n: 'big' if n > 1 else 'small')", ["small", "big", "small", "small"]),
        ("df.b.fillna(0).astype(int)", [1, 2, 0, 0]),
        ("df.a.astype(str).where(df.a.notna())", [str(2**60 + 1), None, "7", None]),
        ("np.where(df.c, 1, 0)", [1, 0, 0, 0]),
        ("df[list('ba')].count(axis=1)", [2, 1, 1, 0]),
    ],
)
def test_a_null_changes_nothing_for_the_rows_beside_it(expression, expected):
    inputs = {
        "a:Int64": [2**60 + 1, None, 7, None],
        "b:Int32": [1, 2, None, None],
        "c:Bool": [True, None, False, None],
    }
    body = f"df.assign(y={expression})"
    alone = [call_pandas(body, {k: v[i : i + 1] for k, v in inputs.items()}) for i in range(4)]
    assert call_pandas(body, inputs)["y"] == [result["y"][0] for result in alone] == expected


def test_rows_that_a_function_sorts_are_put_back():
    body = "df.sort_values('a').assign(y=lambda sorted: sorted.a * 10)"
    assert call_pandas(body, {"a:Int64": [3, 1, 2]}) == {"y": [30, 10, 20]}
    body = "df.assign(y=df.a * 10).set_index('a')"
    assert call_pandas(body, {"a:Int64": [2, 0, 1]}) == {"y": [20, 0, 10]}

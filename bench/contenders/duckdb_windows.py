"""Exact windows [T - w, T) in DuckDB's SQL, in several forms.

Times are integers of microseconds, which DuckDB compares faster than timestamps with a zone.
"""

import duckdb

from bench.contenders.digest import totals
from bench.worker import Watch

_SECOND = 1_000_000


def _outputs(window: int, count: str, total: str, least: str, most: str) -> str:
    return f"""{count} AS count_{window}, {least} AS min_{window}, {most} AS max_{window},
               ({total}) / nullif({count}, 0) AS mean_{window},
               coalesce({total}, 0) AS sum_{window}"""


def _framed(functions: list[str], windows: list[int]) -> str:
    """Entity rows go among the events, with no amount, so that one sort serves every frame."""
    calls = ", ".join(
        f"""{function}(amount) OVER (PARTITION BY id ORDER BY t
            RANGE BETWEEN {window * _SECOND} PRECEDING AND 1 PRECEDING) AS w{function}{window}"""
        for window in windows
        for function in functions
    )
    return f"""(SELECT id, t, label, {calls}
                FROM (FROM entities UNION ALL BY NAME FROM events) QUALIFY label IS NOT NULL)"""


def _by_frames(windows: list[int]) -> str:
    functions = ["count", "sum", "min", "max"]
    outputs = (_outputs(w, *(f"w{function}{w}" for function in functions)) for w in windows)
    return f"SELECT label, {', '.join(outputs)} FROM {_framed(functions, windows)}"


def _by_running_totals(windows: list[int]) -> str:
    """Counts and sums are differences of running totals. The extremes still need frames."""

    def gained(column: str, window: int) -> str:
        return f"(coalesce(r0.{column}, 0) - coalesce(r{window}.{column}, 0))"

    outputs = (_outputs(w, gained("n", w), gained("s", w), f"wmin{w}", f"wmax{w}") for w in windows)
    joins = (
        f"ASOF LEFT JOIN running r{w} ON e.id = r{w}.id AND e.t - {w * _SECOND} > r{w}.t"
        for w in [0, *windows]
    )
    return f"""WITH running AS MATERIALIZED (
                   SELECT id, t, count(*) OVER so_far AS n, sum(amount) OVER so_far AS s
                   FROM events WINDOW so_far AS (PARTITION BY id ORDER BY t))
               SELECT label, {", ".join(outputs)}
               FROM {_framed(["min", "max"], windows)} e {" ".join(joins)}"""


def _by_range_join(windows: list[int]) -> str:
    def over(window: int) -> str:
        amount = f"CASE WHEN h.t >= e.t - {window * _SECOND} THEN amount END"
        return _outputs(window, *(f"{name}({amount})" for name in ("count", "sum", "min", "max")))

    # An inner join is a hash join with a filter after it, and far quicker than a left one.
    joined = f"""SELECT label, {", ".join(map(over, windows))} FROM entities e JOIN events h
                 ON e.id = h.id AND h.t < e.t AND h.t >= e.t - {max(windows) * _SECOND}
                 GROUP BY label"""
    zeros = (f"coalesce({f}_{w}, 0) AS {f}_{w}" for w in windows for f in ("count", "sum"))
    return f"""SELECT * EXCLUDE (id, t) REPLACE ({", ".join(zeros)})
               FROM entities LEFT JOIN ({joined}) USING (label)"""


def _by_bucket_joins(windows: list[int]) -> str:
    """A window lies within two buckets of its own length, so each join meets few other events."""

    def join(window: int) -> str:
        span = window * _SECOND
        return f"""LEFT JOIN (
            SELECT label, count(amount) AS n{window}, sum(amount) AS s{window},
                   min(amount) AS a{window}, max(amount) AS z{window}
            FROM (SELECT *, t // {span} - unnest([0, 1]) AS bucket FROM entities) e JOIN events h
            ON e.id = h.id AND bucket = h.t // {span} AND h.t < e.t AND h.t >= e.t - {span}
            GROUP BY label) USING (label)"""

    outputs = (_outputs(w, f"coalesce(n{w}, 0)", f"s{w}", f"a{w}", f"z{w}") for w in windows)
    return f"SELECT label, {', '.join(outputs)} FROM entities {' '.join(map(join, windows))}"


_FORMS = {
    "`RANGE` frames": _by_frames,
    "running totals": _by_running_totals,
    "range join": _by_range_join,
    "joins on buckets": _by_bucket_joins,
}


def forms(watch: Watch) -> list[str]:
    return list(_FORMS)


def train(
    watch: Watch, form: str, entities: str, events: str, windows: list[int], threads: int
) -> object:
    def file(path: str, column: str) -> str:
        text = path.replace("'", "''")
        return f"(SELECT id, epoch_us(event_timestamp) AS t, {column} FROM read_parquet('{text}'))"

    sql = f"""WITH entities AS NOT MATERIALIZED {file(entities, "label")},
                   events AS NOT MATERIALIZED {file(events, "amount")}
              FROM ({_FORMS[form](windows)}) ORDER BY label"""
    with duckdb.connect(config={"threads": threads}) as connection, watch.timing():
        table = connection.sql(sql).to_arrow_table()
    return totals(table)

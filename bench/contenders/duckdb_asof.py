"""Training sets by DuckDB's ASOF JOIN, in several exact forms.

ASOF picks any of the rows that tie, so each form breaks ties in its own way. Each gives the entity
row's number `n` and the winner's features, for the entity rows that have a winner.
"""

import duckdb

from bench.contenders.digest import digest
from bench.worker import Watch


def _rank(time: str, rest: str) -> str:
    """One integer in the winners' order: 51 bits for each time, and 25 for the row."""
    return f"(epoch_us({time})::HUGEINT * {2**76} + {rest})"


_TIE = f"epoch_us(h.created)::HUGEINT * {2**25} + h.r"
_FRESH = "h.event_timestamp >= e.event_timestamp - to_seconds({ttl})"
_ON_TIME = "e.id = h.id AND e.event_timestamp >= h.event_timestamp"
_ON_RANK = (
    f"e.id = h.id AND {_rank('e.event_timestamp', str(2**76 - 1))}"
    f" >= {_rank('h.event_timestamp', _TIE)}"
)
_FETCH = "SELECT n, COLUMNS('^f[0-9]') FROM ({winners}) JOIN {{history}} USING (r)"

_FORMS = {
    "ties by a second join": _FETCH.format(
        winners=f"""
        SELECT n, arg_max(h.r, {_TIE}) AS r
        FROM (SELECT n, e.id, h.event_timestamp FROM entities e
              ASOF JOIN {{history}} h ON {_ON_TIME} WHERE {_FRESH})
        JOIN {{history}} h USING (id, event_timestamp) GROUP BY n"""
    ),
    "composite time": _FETCH.format(
        winners=f"SELECT n, r FROM entities e ASOF JOIN {{history}} h ON {_ON_RANK} WHERE {_FRESH}"
    ),
    "ties removed first": _FETCH.format(
        winners=f"""
        SELECT n, r FROM entities e
        ASOF JOIN (SELECT id, event_timestamp, arg_max(h.r, {_TIE}) AS r
                   FROM {{history}} h GROUP BY ALL) h ON {_ON_TIME} WHERE {_FRESH}"""
    ),
    "composite time, all columns": f"""
        SELECT n, COLUMNS('^f[0-9]') FROM entities e
        ASOF JOIN {{history}} h ON {_ON_RANK} WHERE {_FRESH}""",
}


def forms(watch: Watch) -> list[str]:
    return list(_FORMS)


def _numbered(path: str, name: str) -> str:
    text = path.replace("'", "''")
    return f"(SELECT *, file_row_number AS {name} FROM read_parquet('{text}'))"


def train(
    watch: Watch, form: str, entities: str, sources: list[str], ttl: int, threads: int
) -> object:
    joins = "".join(
        f" LEFT JOIN ({_FORMS[form].format(history=_numbered(source, 'r'), ttl=ttl)}) USING (n)"
        for source in sources
    )
    sql = f"""WITH entities AS NOT MATERIALIZED {_numbered(entities, "n")}
              SELECT * EXCLUDE (n) FROM entities {joins} ORDER BY n"""
    with duckdb.connect(config={"threads": threads}) as connection, watch.timing():
        table = connection.sql(sql).to_arrow_table()
    return digest(table)

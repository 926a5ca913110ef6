"""The rules of meaning, written to be obviously right and not to be fast."""

import statistics
from dataclasses import dataclass
from fractions import Fraction


@dataclass
class View:
    """`rows` are in order of arrival. `at` and `created` are their event and created times."""

    keys: list
    features: list
    rows: list
    ttl: int | None = None

    def winner(self, entity, until, created_by=None):
        candidates = [
            (row["at"], row.get("created") is not None, row.get("created") or 0, arrival)
            for arrival, row in enumerate(self.rows)
            if all(row[key] is not None and row[key] == entity[key] for key in self.keys)
            and row["at"] is not None
            and row["at"] <= until
            and (created_by is None or row.get("created") is None or row["created"] <= created_by)
        ]
        return self.rows[max(candidates)[-1]] if candidates else None

    def is_fresh(self, row, time):
        return row is not None and (self.ttl is None or row["at"] >= time - self.ttl)

    def values(self, row, time):
        return {name: row[name] if self.is_fresh(row, time) else None for name in self.features}

    def train(self, entity, filter_by_created=False):
        time = entity["event_timestamp"]
        if time is None:
            return entity | dict.fromkeys(self.features)
        row = self.winner(entity, time, time if filter_by_created else None)
        return entity | self.values(row, time)

    def serve(self, entity, loaded_until, now):
        """The values, and their status."""
        row = self.winner(entity, loaded_until)
        status = "PRESENT" if self.is_fresh(row, now) else "OUTSIDE_MAX_AGE" if row else "NOT_FOUND"
        return entity | self.values(row, now), status


def sample(statistic):
    return lambda values: statistic(values) if len(values) > 1 else None


def unless_empty(function):
    return lambda values: function(values) if values else None


FUNCTIONS = {
    "count": len,
    "count_distinct": lambda values: len(set(values)),
    "sum": lambda values: sum(map(Fraction, values)),
    "mean": unless_empty(statistics.mean),
    "min": unless_empty(min),
    "max": unless_empty(max),
    "first": unless_empty(lambda values: values[0]),
    "last": unless_empty(lambda values: values[-1]),
    "var": sample(statistics.variance),
    "std": sample(statistics.stdev),
}


@dataclass
class Window:
    """One aggregation. `where` is a function of an event."""

    function: str
    column: str | None
    length: int
    closed: str = "left"
    where: object = None

    def value(self, events, time):
        def is_inside(at):
            start = time - self.length
            return start <= at < time if self.closed == "left" else start < at <= time

        kept = [e for e in events if is_inside(e["at"]) and (not self.where or self.where(e))]
        values = [event[self.column or "at"] for event in kept]
        return FUNCTIONS[self.function]([value for value in values if value is not None])


@dataclass
class WindowView:
    """`windows` are by name, and `rows` in order of arrival."""

    keys: list
    windows: dict
    rows: list
    event_id: str | None = None

    def events(self):
        """Oldest first. The sort is stable, so arrival breaks the last ties."""
        rows = sorted(
            (row for row in self.rows if None not in (row[name] for name in [*self.keys, "at"])),
            key=lambda row: (row["at"], row.get("created") is not None, row.get("created") or 0),
        )
        if self.event_id is None:
            return rows
        winners = {row[self.event_id]: row for row in rows}
        return [row for row in rows if winners[row[self.event_id]] is row]

    def values(self, entity, time):
        if time is None or None in (entity[key] for key in self.keys):
            return dict.fromkeys(self.windows)
        own = [e for e in self.events() if all(e[key] == entity[key] for key in self.keys)]
        return {name: window.value(own, time) for name, window in self.windows.items()}


@dataclass
class Node:
    """A view in a join tree. `on` maps its keys to its parent's columns, or to the request's."""

    view: View | WindowView
    features: list
    on: dict
    prefix: str = ""
    keeps: object = None
    children: tuple = ()
    is_root: bool = False

    def row(self, parent, time, loaded_until):
        """Its keys and its values, or nothing. The root has its keys even where it misses."""
        keys = {key: parent.get(column) for key, column in self.on.items()}
        if isinstance(self.view, WindowView):
            row = keys | self.view.values(keys, time)
        else:
            winner = None if time is None else self.view.winner(keys, loaded_until or time)
            row = keys | self.view.values(winner, time)
            if not self.is_root and not self.view.is_fresh(winner, time):
                return {}
        return row if self.keeps is None or self.keeps(row) else {}

    def vector(self, parent, time, loaded_until=None, prefix=""):
        row, prefix = self.row(parent, time, loaded_until), prefix + self.prefix
        values = {prefix + name: row.get(name) for name in self.features}
        for child in self.children:
            values |= child.vector(row, time, loaded_until, prefix)
        return values

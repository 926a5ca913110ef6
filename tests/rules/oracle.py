"""The rules of meaning, written to be obviously right and not to be fast."""

from dataclasses import dataclass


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

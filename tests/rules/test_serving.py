"""Rules 4 and 5: what the online store serves, and how it is kept up with history."""

import itertools
import os
import shutil
import time

import pytest

from tiffin.errors import InvalidError

from .repository import STATS, view
from .tables import HOUR, MAY, hour, iso

STATIC = {"id": "Int64", "x": "Int64"}
WIDER = STATS | {"y": "Int64"}


@pytest.fixture
def loaded(repo):
    """Keys 1 and 2 are online with x = 10 and 20. The source also has a column y."""
    repo.write("data/m.parquet", [(1, hour(5), 10, 11), (2, hour(5), 20, 21)], WIDER)
    repo.apply(view(schema={"x": "Int64"}))
    repo.load()
    return repo


def counts(report):
    return [report[name] for name in ("rows_read", "written", "skipped", "expired", "deleted")]


# ---- Serving


def test_the_order_of_writes_does_not_matter(loaded):
    for key, order in enumerate(itertools.permutations([1, 2, 3]), 100):
        for x in order:
            loaded.push([(key, hour(x), x)], online=True)
        assert loaded.serve(key) == [3]


def test_an_expired_value_is_null_but_still_stored(repo):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.apply(view(ttl="1h"))
    assert counts(repo.load()) == [1, 1, 0, 1, 0]
    assert repo.serve(1, 2, at=MAY + HOUR) == [5, None]
    assert repo.serve(1, 2, at=MAY + HOUR + 1) == [None, None]
    assert repo.statuses(1, 2, at=MAY + HOUR + 1) == ["OUTSIDE_MAX_AGE", "NOT_FOUND"]
    assert repo.serve(1, at=MAY - HOUR) == [5], "`at` moves only the clock"
    repo.store = repo.open(online_store={"serve_expired": True})
    assert repo.serve(1, at=hour(99)) == [5]


def test_writing_one_view_leaves_the_other_alone(loaded):
    loaded.apply(view(schema={"x": "Int64"}), view(schema={"y": "Int64"}, name="w"))
    loaded.load()
    loaded.push([(1, hour(9), 99, 98), (3, hour(9), 30, 31)], WIDER, online=True)
    assert loaded.serve(1, 3) == [99, 30]
    assert loaded.serve(1, 3, feature="w:y") == [11, None]
    loaded.load(rebuild=True, feature_views=["w"])
    assert loaded.serve(1, 3) == [99, 30]


def test_a_write_over_a_day_ahead_is_refused(loaded):
    now = time.time_ns()
    with pytest.raises(InvalidError, match=r"row 2.*24 hours"):
        loaded.push([(2, now, 0), (1, now + 25 * HOUR, 0)], online=True)
    assert loaded.serve(1, 2) == [10, 20]
    loaded.push([(1, now + 23 * HOUR, 1)], online=True)
    assert loaded.serve(1) == [1]


# ---- Materialize


def test_a_range_includes_both_ends(repo):
    moments = [hour(1) - 1, hour(1), hour(2), hour(2) + 1]
    repo.write("data/a.parquet", [(i, moment, i) for i, moment in enumerate(moments)])
    repo.apply(view())
    repo.store.materialize(iso(hour(1)), iso(hour(2)))
    assert repo.serve(0, 1, 2, 3) == [None, 1, 2, None]
    repo.load()
    assert repo.serve(0, 1, 2, 3) == [0, 1, 2, 3]


def test_an_old_range_does_not_replace_newer_values(loaded):
    loaded.write("data/old.parquet", [(1, hour(1), 1), (3, hour(1), 3)])
    (report,) = loaded.store.materialize(iso(hour(0)), iso(hour(2)))
    assert (report["written"], report["skipped"]) == (1, 1)
    assert loaded.serve(1, 3) == [10, 3]


def test_with_nothing_new_nothing_is_read(loaded):
    assert counts(loaded.load()) == [0, 0, 0, 0, 0]


def test_late_rows_are_loaded_however_old(loaded):
    loaded.write("data/z.csv", [(1, hour(1), 0), (3, -HOUR, 30), (None, hour(1), 0)])
    report = loaded.load()
    assert counts(report) == [3, 1, 1, 0, 0]
    assert report["null_keys"] == 1
    assert loaded.serve(1, 2, 3) == [10, 20, 30]


def test_a_tie_goes_to_the_later_name_whichever_file_came_last(loaded):
    loaded.write("data/a.parquet", [(1, hour(5), 1)])
    loaded.write("data/z.parquet", [(2, hour(5), 2)])
    loaded.load()
    assert loaded.serve(1, 2) == loaded.train((1, hour(5)), (2, hour(5))) == [10, 2]


def test_a_push_keeps_its_tie_against_a_later_file(loaded):
    loaded.push([(1, hour(5), 77)])
    loaded.load()
    loaded.write("data/z.parquet", [(1, hour(5), 1)])
    loaded.load()
    assert loaded.serve(1) == loaded.train((1, hour(5))) == [77]


def test_a_file_rewritten_in_place_with_its_size_and_time_kept(repo):
    path = repo.write("data/a.csv", [(1, MAY, 10)])
    repo.apply(view())
    repo.load()
    before = path.stat()
    repo.write("data/a.csv", [(1, MAY, 11)])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    repo.load()
    assert repo.serve(1) == [11]


def test_a_correction_to_a_row_that_won_a_tie(loaded):
    loaded.write("data/z.parquet", [(1, hour(5), 1), (2, hour(5), 2)])
    loaded.load()
    loaded.write("data/z.parquet", [(1, hour(5), 3), (2, hour(5), 2)])
    assert counts(loaded.load())[1:3] == [1, 1]
    assert loaded.serve(1, 2) == [3, 2]


def test_rows_wait_for_their_time(repo):
    repo.write("data/a.parquet", [(1, hour(h), h) for h in (1, 3, 5)])
    repo.apply(view())
    repo.push([(1, hour(4), 4), (1, hour(6), 6)])
    for end, expected in enumerate([None, 1, 1, 3, 4, 5, 6]):
        repo.load(hour(end))
        assert repo.serve(1) == [expected]


def test_a_new_feature_is_missing_until_it_is_loaded(loaded):
    loaded.apply(view(schema={"y": "Int64", "x": "Int64"}))
    assert loaded.serve(1) == [10]
    assert loaded.statuses(1, feature="v:y") == ["NOT_FOUND"]
    loaded.load()
    assert loaded.serve(1, 2, feature="v:y") == [11, 21]


@pytest.mark.parametrize("between", [[view(schema={"y": "Int64"})], []], ids=["feature", "view"])
def test_what_is_removed_and_added_again_serves_nothing_stale(loaded, between):
    loaded.apply(*between)
    loaded.write("data/m.parquet", [(1, hour(5), 12, 11)], WIDER)
    loaded.apply(view(schema={"x": "Int64", "y": "Int64"}))
    assert loaded.serve(1, 2) == [None, None]
    loaded.load()
    assert loaded.serve(1, 2) == [12, None]


@pytest.mark.parametrize(("dtype", "value"), [("Float64", 10.0), ("String", "10"), ("Int32", 10)])
def test_a_changed_type_serves_no_old_bytes(loaded, dtype, value):
    (change,) = loaded.apply(view(schema={"x": dtype}))
    assert change["resets_online"]
    assert loaded.statuses(1) == ["NOT_FOUND"]
    loaded.load()
    assert list(map(repr, loaded.serve(1))) == [repr(value)]


@pytest.mark.parametrize(
    "source", [{"columns": {"x": "y"}}, {"field_mapping": {"x": "y", "y": "x"}}], ids=str
)
def test_a_change_to_how_the_source_is_read_is_loaded(loaded, source):
    loaded.apply(view(schema={"x": "Int64"}, **source))
    loaded.load()
    assert loaded.serve(1, 2) == [11, 21]


def test_an_emptied_store_is_loaded_again(loaded, run_tiffin):
    stored = list((loaded.path / ".tiffin").rglob("online.*"))
    assert stored
    for path in stored:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    run_tiffin("materialize-incremental", "now", cwd=loaded.path)
    loaded.store = loaded.open()
    assert loaded.serve(1, 2) == [10, 20]


def test_a_static_source_is_mirrored(repo):
    repo.write("data/a.csv", [(1, 10), (2, 20)], STATIC)
    repo.write("data/b.csv", [(2, 21), (3, 30)], STATIC)
    repo.apply(view())
    repo.push([(4, 40)], STATIC, online=True)
    repo.load()
    assert repo.serve(1, 2, 3, 4) == [10, 21, 30, 40]
    (repo.path / "data/b.csv").unlink()
    assert repo.load()["deleted"] == 1
    assert repo.serve(1, 2, 3, 4) == [10, 20, None, 40]
    repo.write("data/a.csv", [], STATIC)
    assert repo.load()["deleted"] == 2
    assert repo.serve(1, 2, 3, 4) == [None, None, None, 40]


def test_rows_that_vanish_stay_online_until_a_rebuild(loaded):
    loaded.push([(3, hour(1), 30)])
    loaded.push([(4, hour(1), 40)], online=True)
    loaded.write("data/m.parquet", [(1, hour(1), 1, 1)], WIDER)
    loaded.load()
    assert loaded.serve(1, 2, 3, 4) == [10, 20, 30, 40]
    assert loaded.load(rebuild=True)["deleted"] == 2
    assert loaded.serve(1, 2, 3, 4) == [1, None, 30, None]


def test_a_rebuild_to_an_earlier_time_is_followed_by_what_it_took_away(loaded):
    loaded.load(hour(1), rebuild=True)
    assert loaded.serve(1) == [None]
    loaded.load()
    assert loaded.serve(1) == [10]

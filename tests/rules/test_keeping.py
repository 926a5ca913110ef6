"""Rules 9 and 10: nothing is half done or silently gone, and Tiffin keeps to itself."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tiffin import Entity, FeatureStore, RepoConfig
from tiffin.errors import InvalidError, NotFoundError, TiffinError

from .repository import STATS, view
from .tables import MAY, hour


@pytest.fixture
def loaded(repo):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.apply(view())
    repo.load()
    return repo


def names(objects):
    return [item.name for item in objects]


def test_an_apply_that_fails_changes_nothing(loaded):
    with pytest.raises(InvalidError, match="no column 'missing'"):
        loaded.apply(view(name="good"), view(schema={"missing": "Int64"}, name="zbad"))
    assert names(loaded.store.list_feature_views()) == ["v"]
    assert loaded.serve(1) == [5]


def test_applies_at_once_from_several_processes_leave_one_of_them_whole(repo, run_tiffin):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.define(*[view(name=f"v{i}") for i in range(5)])
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: run_tiffin("apply", "--json", cwd=repo.path), range(4)))
    created = sorted(len(json.loads(run.stdout)) for run in runs)
    assert created == [0, 0, 0, 11], "one entity, five sources and five views, made once"
    assert len(repo.store.list_feature_views()) == 5


def test_applies_at_once_lose_no_object(repo):
    def apply(number):
        FeatureStore(repo.path).apply(Entity(name=f"e{number:02}"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(apply, range(24)))
    assert names(repo.store.list_entities()) == [f"e{number:02}" for number in range(24)]


def test_a_reader_sees_another_processs_apply_at_once(loaded, run_tiffin):
    assert loaded.serve(1) == [5]
    loaded.define(view(schema={"x": "String"}))
    run_tiffin("apply", cwd=loaded.path)
    assert loaded.statuses(1) == ["NOT_FOUND"]
    run_tiffin("materialize-incremental", "now", cwd=loaded.path)
    assert loaded.serve(1) == ["5"]
    loaded.define()
    run_tiffin("apply", cwd=loaded.path)
    with pytest.raises(NotFoundError, match="no feature view 'v'"):
        loaded.serve(1)


def test_a_materialize_that_failed_can_be_run_again(loaded):
    loaded.write("data/b.parquet", [(2, MAY, 6)])
    loaded.write("data/c.csv", "id,at,x\n3,2024-05-01,oops\n")
    with pytest.raises(InvalidError, match=r"c\.csv, row 1"):
        loaded.load()
    assert loaded.serve(1, 2, 3) == [5, None, None]
    loaded.write("data/c.csv", [(3, MAY, 7)])
    loaded.load()
    assert loaded.serve(1, 2, 3) == [5, 6, 7]


def test_apply_removes_only_what_files_declared(loaded):
    loaded.store.apply(Entity(name="by_hand"))
    loaded.apply()
    assert names(loaded.store.list_entities()) == ["by_hand"]
    assert loaded.store.list_feature_views() == []


def test_teardown_leaves_other_projects_and_pushed_history(loaded):
    other = FeatureStore(loaded.path, RepoConfig(project="rules2"))
    other.apply()
    other.materialize_incremental()
    loaded.push([(1, hour(1), 6)])
    loaded.store.teardown()
    assert other.get_online_features(["v:x"], [{"id": 1}]).to_dict()["x"] == [5]
    loaded.store.apply()
    assert loaded.serve(1) == [None]
    assert loaded.train((1, hour(1))) == [6]


def test_only_the_state_folder_is_written(repo):
    def outside():
        paths = (path for path in repo.path.rglob("*") if ".tiffin" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}

    repo.write("data/registry.db", "Feast's")
    repo.write("data/online_store.db", "Feast's")
    source = repo.write("data/a.parquet", [(1, MAY, 5)])
    repo.define(view("data/a.parquet"))
    repo.store = repo.open(
        registry="data/registry.db", online_store={"type": "sqlite", "path": "data/online_store.db"}
    )
    before = outside()
    repo.store.apply()
    repo.push([(2, MAY, 6)])
    repo.load()
    assert repo.serve(1, 2) == [5, 6]
    with pytest.raises(InvalidError, match="never writes"):
        repo.store.get_historical_features(features=["v:x"]).to_parquet(source)
    repo.store.compact()
    repo.store.teardown()
    assert outside() == before


@pytest.mark.parametrize(
    "expression",
    [
        "(SELECT content FROM read_text('{other}'))",
        "(FROM '{other}')",
        "x IN (SELECT x FROM read_csv('{other}'))",
        "x FROM '{other}'",
        "x), (SELECT 1",
        "x; SELECT 1",
        "x UNION SELECT 1",
        "read_text('{other}')",
        "COLUMNS(*)",
        "sum(x)",
        "lead(x) OVER ()",
        "unnest([1, 2])",
    ],
)
@pytest.mark.parametrize("where", ["source", "on demand"])
def test_sql_reads_its_own_row_and_nothing_else(loaded, expression, where):
    expression = expression.format(other=loaded.write("other.csv", [(1, MAY, 9)], STATS))
    on_demand = {
        "name": "computed",
        "mode": "sql",
        "sources": [{"view": "v"}],
        "schema": [{"name": "y", "dtype": "String"}],
        "expressions": {"y": expression},
    }
    with pytest.raises(TiffinError, match="'y'"):
        if where == "source":
            loaded.apply(view(columns={"y": expression}))
        else:
            loaded.apply(view(), on_demand_feature_views=[on_demand])


@pytest.mark.parametrize(
    ("source", "output"), [("link", "data"), ("data", "link"), ("link/*.parquet", "data")]
)
def test_a_link_does_not_let_output_into_a_source(repo, source, output):
    repo.write("data/a.parquet", [(1, MAY, 5)])
    (repo.path / "link").symlink_to("data")
    repo.define(view(source))
    repo.store.apply()
    job = repo.store.get_historical_features(features=["v:x"])
    with pytest.raises(InvalidError, match="never writes"):
        job.to_parquet(repo.path / output / "b.parquet")

"""The verbs that change and show definitions and settings."""

import json

import pytest


def names(objects):
    return [each["name"] for each in objects]


def test_plan_apply_update_and_teardown(tiffin, tiffin_json, repo):
    plan = tiffin("plan").stdout
    assert tiffin_json("entities", "list") == []
    created = tiffin("apply").stdout
    assert plan.startswith(created)
    assert "nothing has changed" in plan
    assert "Created feature service ranking\n" in created
    assert tiffin("apply").stdout == "No changes to registry\n"

    definitions = repo / "features.yaml"
    definitions.write_text(definitions.read_text().replace("2h", "3h").split("feature_services")[0])
    assert {(change["action"], change["name"]) for change in tiffin_json("plan")} == {
        ("updated", "stats"),
        ("deleted", "ranking"),
    }
    changed = tiffin("apply").stdout
    assert "Updated feature view stats\n\tttl: 7200 -> 10800\n" in changed
    assert "Deleted feature service ranking\n" in changed

    definitions.write_text(definitions.read_text().replace("Float32", "Float64"))
    assert "must be loaded again" in tiffin("apply").stdout

    tiffin("teardown")
    assert not any(json.loads(tiffin("registry-dump").stdout).values())


@pytest.mark.usefixtures("applied")
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("entities", ["city", "driver"]),
        ("data-sources", ["stats_source", "visits_source"]),
        ("feature-views", ["stats", "visits"]),
        ("feature-services", ["ranking"]),
        ("features", ["note", "rating", "trips"]),
        ("projects", ["shop"]),
    ],
)
def test_list_and_describe(tiffin, tiffin_json, kind, expected):
    listed = tiffin_json(kind, "list")
    assert sorted(names(listed)) == expected
    assert [row.split()[0] for row in tiffin(kind, "list").stdout.splitlines()[1:]] == names(listed)
    assert tiffin_json(kind, "describe", listed[0]["name"]) == listed[0]
    assert "nothing" in tiffin(kind, "describe", "nothing", code=1).stderr


def test_on_demand_and_label_views(tiffin, tiffin_json, repo):
    (repo / "more.yaml").write_text("""
feature_views:
  - {name: verdicts, entities: [driver], source: stats_source, label_view: true}
on_demand_feature_views:
  - name: scaled
    sources: [{view: stats}]
    mode: sql
    schema: [{name: percent, dtype: Float64}]
    expressions: {percent: rating * 100}
""")
    assert "Created on demand feature view scaled\n" in tiffin("apply").stdout
    assert tiffin("on-demand-feature-views", "list").stdout.splitlines()[1] == "scaled  sql   stats"
    assert names(tiffin_json("feature-views", "list")) == ["stats", "verdicts", "visits", "scaled"]
    assert tiffin_json("feature-views", "describe", "scaled")["mode"] == "sql"
    assert names(tiffin_json("label-views", "list")) == ["verdicts"]
    tiffin("label-views", "describe", "stats", code=1)


@pytest.mark.usefixtures("applied")
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["team:fleet"], ["driver"]),
        (["team: fleet, tier:gold"], ["driver"]),
        (["team:fleet", "tier:tin"], []),
        (["team:flee"], []),
        (["geo"], ["city"]),
    ],
)
def test_tags_filter_a_list(tiffin_json, filters, expected):
    assert names(tiffin_json("entities", "list", *(f"--tags={f}" for f in filters))) == expected


def test_described_yaml_applies_as_itself(tiffin, tiffin_json, repo):
    texts = ["no", "1e3", "a: b #c", ' "é"\\\n\t', "\x1b[2J\x9b\u202e", "", "plain words"]
    entity = {"name": "odd", "attrs": {f"on{i}": text for i, text in enumerate(texts)}}
    (repo / "odd.yaml").write_text(json.dumps({"entities": [entity]}))
    tiffin("apply")
    described = tiffin("entities", "describe", "odd").stdout
    assert described.replace("\n", "").isprintable()
    assert tiffin_json("entities", "describe", "odd")["attrs"] == entity["attrs"]

    indented = described.replace("\n", "\n  ")
    (repo / "odd.yaml").write_text(f"entities:\n- {indented}", encoding="utf-8")
    assert tiffin("plan").stdout == "No changes to registry\n"


def test_delete(tiffin, tiffin_json, repo):
    (repo / "twin.yaml").write_text("entities: [{name: ranking}]")
    tiffin("apply")
    assert (
        "--kind entities or --kind feature_services" in tiffin("delete", "ranking", code=2).stderr
    )
    assert tiffin("delete", "ranking", "--kind", "entities").stdout == "Deleted entity ranking\n"
    assert "stats" in tiffin("delete", "stats", code=1).stderr
    tiffin("delete", "ranking")
    assert tiffin_json("feature-services", "list") == []
    tiffin("delete", "ranking", code=1)


@pytest.mark.parametrize(
    ("online_store", "shown"),
    [
        ({"type": "redis", "connection_string": "localhost:1,password=${WORD}"}, "localhost:1,***"),
        ({"type": "remote", "path": "http://me:${WORD}@localhost:1"}, "remote"),
        ({"type": "remote", "path": "http://localhost:1?key=${WORD}"}, "http://localhost:1?***"),
        ({"type": "remote", "path": "http://localhost:1", "token": "${WORD}"}, "localhost:1"),
    ],
)
def test_configuration_shows_no_credentials(tiffin, repo, online_store, shown):
    settings = {"project": "shop", "online_store": online_store}
    (repo / "feature_store.yaml").write_text(json.dumps(settings))
    for flags in ([], ["--json"]):
        done = tiffin("configuration", *flags, env={"WORD": "sesame"})
        assert shown in done.stdout
        assert "sesame" not in done.stdout + done.stderr

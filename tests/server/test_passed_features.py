"""Join trees over HTTP, and the values that a caller passes in place of stored ones."""

import pytest

FILES = {
    "features.yaml": """
entities: [{name: card}, {name: account}]
feature_views:
  - {name: cards, entities: [card], source: {path: cards.csv}}
  - {name: accounts, entities: [account], source: {path: accounts.csv}}
feature_services:
  - {name: tree, features: [{view: cards, joins: [{view: accounts}]}]}
""",
    "cards.csv": "card,account,cap\n1,10,100\n2,20,200\n",
    "accounts.csv": "account,city\n10,Oslo\n20,Bern\n",
}
STORED = {"card": [1, 2], "account": [10, 20], "cap": [100, 200], "city": ["Oslo", "Bern"]}


@pytest.fixture(scope="module")
def read(make_repo, run_tiffin, serve_module):
    repo = make_repo(FILES)
    run_tiffin("materialize-incremental", "now", cwd=repo)
    server = serve_module(repo)
    body = {"feature_service": "tree", "entities": {"card": [1, 2]}}
    return lambda **more: server.post("/get-online-features", body | more)


@pytest.mark.parametrize("passed", [None, {}, {"cap": [None, None]}])
def test_passing_nothing_gives_the_stored_values(read, passed):
    assert read(passed_features=passed).columns() == STORED


def test_a_value_replaces_the_stored_one_for_that_request(read):
    assert read(passed_features={"cap": [None, 5]}).columns() == STORED | {"cap": [100, 5]}
    assert read().columns() == STORED


def test_a_passed_foreign_key_is_followed(read):
    reply = read(entities={"card": [1, 9]}, passed_features={"account": [20, 10]})
    assert reply.columns()["city"] == ["Bern", "Oslo"]
    assert reply.columns("statuses")["account"] == ["PRESENT", "PRESENT"]
    assert reply.columns("statuses")["cap"] == ["PRESENT", "NOT_FOUND"]


@pytest.mark.parametrize(
    ("passed", "word"),
    [
        ([1, 2], "passed_features"),
        ({"cap": 1}, "cap"),
        ({"cap": [1]}, "passed"),
        ({"cap": [1, 2, 3]}, "passed"),
        ({"cap": [1, 1.5]}, "cap"),
        ({"colour": [1, 2]}, "colour"),
    ],
)
def test_refusals(read, passed, word):
    read(passed_features=passed).refuses(422, word)

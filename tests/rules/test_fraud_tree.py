"""One snowflake, worked out by hand: a payment, its card's activity, account, issuer, merchant."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from tiffin import Aggregation, Entity, FeatureService, FeatureView, FileSource, PushSource
from tiffin.errors import InvalidError, NotFoundError

from .tables import hour, iso, to_rows, to_table

TIME = "UnixTimestamp"
PAYMENT = {"payment_id": "Int64", "cc_num": "String", "at": TIME, "merchant_id": "Int64"}
PAYMENT |= {"amount": "Float64", "latitude": "Float64", "account_id": "Int64", "issuer_id": "Int64"}
PAYMENTS = [
    (1, "card", hour(1), 7, 10.0, 59.5, 100, 1),
    (2, "card", hour(1.125), 8, 5.0, 60.5, 200, 2),  # The card moves to another account.
    (3, "card", hour(1.25), 9, 1.0, 61.5, 200, 2),  # No such merchant.
]
ENTRY = {"cc_num": "card", "merchant_id": 7}
NOW = iso(hour(1.3125))
VECTOR = {
    "spent_15m": 6.0,
    "previous_latitude": 61.5,
    "account_id": 200,
    "issuer_id": 2,
    "balance": 21,
    "issuer_risk": 0.5,
    "category": "food",
}


def views_in(repo):
    def source(name, rows, dtypes, **options):
        repo.write(f"{name}.parquet", rows, dtypes)
        return FileSource(name=name, path=f"{name}.parquet", **options)

    def view(name, key, rows, dtypes, **options):
        file = source(name, rows, {key: "String" if key == "cc_num" else "Int64"} | dtypes)
        return FeatureView(name=name, entities=[Entity(name=key)], source=file, **options)

    def last(column, name):
        return Aggregation(column, "last", timedelta(days=7), name=name)

    balances = [(100, hour(0), 10), (200, hour(0), 20), (200, hour(1.3), 21)]
    labels = [(card, at, merchant) for _, card, at, merchant, *_ in PAYMENTS]
    return SimpleNamespace(
        activity=FeatureView(
            name="activity",
            entities=[Entity(name="cc_num")],
            source=PushSource(name="payments", batch_source=source("past", PAYMENTS, PAYMENT)),
            event_id="payment_id",
            aggregations=[
                Aggregation("amount", "sum", timedelta(minutes=15), name="spent_15m"),
                last("latitude", "previous_latitude"),
                last("account_id", "account_id"),
                last("issuer_id", "issuer_id"),
            ],
        ),
        transactions=view(
            "transactions", "cc_num", labels, {"at": TIME, "merchant_id": "Int64"}, online=False
        ),
        accounts=view("accounts", "account_id", balances, {"at": TIME, "balance": "Int64"}),
        issuers=view(
            "issuers",
            "issuer_id",
            [(1, 0.25, "NO"), (2, 0.5, "SE")],
            {"risk": "Float64", "country": "String"},
        ),
        merchants=view(
            "merchants", "merchant_id", [(7, "food"), (8, "fuel")], {"category": "String"}
        ),
    )


def snowflake(v):
    nested = v.activity.select_all().join(v.accounts.select_all())
    nested = nested.join(v.issuers.select(["risk"]), prefix="issuer_")
    return v.transactions.select_all().join(nested).join(v.merchants.select_all())


def deployed(repo, query):
    repo.store.apply(FeatureService(name="fraud", features=query))
    repo.load(hour(2))
    return repo.store.get_feature_service("fraud")


def test_two_keys_give_the_whole_vector(served):
    service = deployed(served, snowflake(views_in(served)))
    vector = service.get_feature_vector(ENTRY, at=NOW)
    assert list(vector.items()) == [("merchant_id", 7), *VECTOR.items()]

    stranger = service.get_feature_vector(ENTRY | {"cc_num": "new"}, at=NOW)
    known = {"merchant_id": 7, "spent_15m": 0.0, "category": "food"}
    assert stranger == dict.fromkeys(VECTOR) | known


def test_a_push_moves_the_foreign_keys(served):
    service = deployed(served, snowflake(views_in(served)))
    again, new = PAYMENTS[-1], (4, "card", hour(1.3), 7, 2.0, 0.5, 100, 1)
    served.store.push(
        "payments",
        to_table([dict(zip(PAYMENT, row, strict=True)) for row in (again, new)], PAYMENT),
    )
    vector = service.get_feature_vector(ENTRY, at=NOW)
    assert (vector["spent_15m"], vector["balance"], vector["issuer_risk"]) == (8.0, 10, 0.25)


def test_a_passed_feature_is_a_foreign_key(served):
    service = deployed(served, snowflake(views_in(served)))
    vector = service.get_feature_vector(ENTRY, {"account_id": 100}, at=NOW)
    assert vector == {"merchant_id": 7} | VECTOR | {"account_id": 100, "balance": 10}


def test_the_roots_rows_are_the_entity_rows(repo):
    service = deployed(repo, snowflake(views_in(repo)))
    rows = to_rows(repo.store.get_historical_features(features=service).to_arrow())
    assert [[row[name] for name in ["merchant_id", *VECTOR]] for row in rows] == [
        [7, 0.0, None, None, None, None, None, "food"],
        [8, 10.0, 59.5, 100, 1, 10, 0.25, "fuel"],
        [9, 15.0, 60.5, 200, 2, 20, 0.5, None],
    ]


def test_training_gives_what_serving_does(repo):
    service = deployed(repo, snowflake(views_in(repo)))
    entity = ENTRY | {"event_timestamp": hour(1.3125)}
    table = to_table(
        [entity], {"cc_num": "String", "merchant_id": "Int64", "event_timestamp": TIME}
    )
    assert to_rows(repo.store.get_historical_features(table, service).to_arrow()) == [
        entity | VECTOR
    ]


def test_the_star_form_needs_all_four_keys(served):
    v = views_in(served)
    star = v.transactions.join(v.activity).join(v.accounts)
    star = star.join(v.issuers.select(["risk"]), prefix="issuer_").join(v.merchants)
    service = deployed(served, star)
    entry = ENTRY | {"account_id": 100, "issuer_id": 1}
    assert service.get_feature_vector(entry, at=NOW) == {
        "merchant_id": 7,
        "spent_15m": 6.0,
        "previous_latitude": 61.5,
        "activity__account_id": 200,
        "activity__issuer_id": 2,
        "balance": 10,
        "issuer_risk": 0.25,
        "category": "food",
    }
    for key in entry:
        with pytest.raises(InvalidError, match=key):
            service.get_feature_vector({k: entry[k] for k in entry if k != key}, at=NOW)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        (lambda v: v.activity.join(v.accounts.join(v.merchants)), "merchant_id"),
        (lambda v: v.activity.join(v.accounts, on="acount_id"), "acount_id"),
        (lambda v: v.activity.join(v.accounts, left_on="cc_num", right_on="account_id"), "String"),
        (lambda v: v.activity.join(v.accounts, left_on="issuer_id", right_on="balance"), "key"),
        (lambda v: v.activity.join(v.accounts, left_on=["account_id", "issuer_id"]), "right_on"),
        (lambda v: v.activity.join(v.accounts, "account_id", "issuer_id", "account_id"), "left_on"),
        (
            lambda v: v.activity.join(v.accounts).join(v.accounts, None, "issuer_id", "account_id"),
            "prefix",
        ),
        (lambda v: v.accounts.select(["balanse"]), "balanse"),
        (lambda v: v.accounts.select_except(["balanse"]), "balanse"),
        (lambda v: v.accounts.filter("balanse > 0"), "balanse"),
        (lambda v: v.accounts.filter("balance > 'much'"), "much"),
        (lambda v: v.accounts.filter("balance > (SELECT 1)"), "expected a column or a value"),
    ],
)
def test_a_wrong_tree_fails_at_apply(repo, query, complaint):
    with pytest.raises((InvalidError, NotFoundError), match=complaint):
        repo.store.apply(FeatureService(name="fraud", features=query(views_in(repo))))
    assert repo.store.list_feature_views() == []

"""What the model reads, defined once for training and for serving."""

from datetime import timedelta

from tiffin import (
    Aggregation,
    Entity,
    FeatureService,
    FeatureStore,
    FeatureView,
    Field,
    FileSource,
    KafkaSource,
    OnDemandFeatureView,
    PushSource,
    RequestSource,
)
from tiffin.types import Float64

WEEK = timedelta(days=7)
WINDOWS = {"15m": timedelta(minutes=15), "1h": timedelta(hours=1), "1d": timedelta(1), "7d": WEEK}
REQUEST_FIELDS = ["amount", "latitude", "longitude"]

HAVERSINE_KM = """2 * 6371 * asin(sqrt(
    sin(radians(latitude - previous_latitude) / 2) ** 2
    + cos(radians(latitude)) * cos(radians(previous_latitude))
    * sin(radians(longitude - previous_longitude) / 2) ** 2))"""


def table(name: str, key: str) -> FeatureView:
    source = FileSource(path=f"{name}.parquet")
    return FeatureView(name=name, entities=[Entity(name=key)], source=source)


def payments_source(broker: str | None, topic: str) -> PushSource | KafkaSource:
    earlier = FileSource(path="payments.parquet", timestamp_field="event_timestamp")
    if broker is None:
        return PushSource(name="payments", batch_source=earlier)
    return KafkaSource(
        name="payments",
        kafka_bootstrap_servers=broker,
        topic=topic,
        timestamp_field="event_timestamp",
        batch_source=earlier,
    )


def apply_features(store: FeatureStore, source: PushSource | KafkaSource) -> FeatureService:
    cards, accounts = table("cards", "cc_num"), table("accounts", "account_id")
    issuers, merchants = table("issuers", "issuer_id"), table("merchants", "merchant_id")

    activity = FeatureView(
        name="card_activity",
        entities=[Entity(name="cc_num")],
        source=source,
        event_id="payment_id",
        aggregations=[
            *(
                Aggregation(column="amount", function=how, time_window=span, name=f"{what}_{name}")
                for name, span in WINDOWS.items()
                for what, how in (("payments", "count"), ("spent", "sum"))
            ),
            *(
                Aggregation(column=axis, function="last", time_window=WEEK, name=f"previous_{axis}")
                for axis in ("latitude", "longitude")
            ),
        ],
    )
    payment = RequestSource(
        name="payment", schema=[Field(name=name, dtype=Float64) for name in REQUEST_FIELDS]
    )
    novelty = OnDemandFeatureView(
        name="novelty",
        sources=[activity, payment],
        mode="sql",
        expressions={
            "distance_km": HAVERSINE_KM,
            "times_usual_amount": "amount * payments_7d / nullif(spent_7d, 0)",
        },
        schema=[Field(name=name, dtype=Float64) for name in ("distance_km", "times_usual_amount")],
    )

    account = accounts.select(["age_days"]).join(issuers.select(["risk"]), prefix="issuer_")
    card = activity.select_except(["previous_latitude", "previous_longitude"]).join(
        cards.select([]).join(account)
    )
    fraud = FeatureService(name="fraud", features=[card, merchants, novelty])
    store.apply([cards, accounts, issuers, merchants, activity, novelty, fraud])
    return fraud

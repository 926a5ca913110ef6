"""KafkaSource, which needs no broker."""

from datetime import timedelta

import pytest

from tiffin import Entity, FeatureStore, FeatureView, JsonFormat, KafkaSource
from tiffin.errors import InvalidError
from tiffin.types import Float64


def source(schema_json, **arguments):
    return KafkaSource(
        name="payments",
        kafka_bootstrap_servers="127.0.0.1:9092",
        topic="payments",
        timestamp_field="at",
        message_format=JsonFormat(schema_json=schema_json),
        watermark_delay_threshold=timedelta(minutes=5),
        **arguments,
    )


def test_feasts_arguments_give_the_types_and_come_back(tmp_path):
    (tmp_path / "feature_store.yaml").write_text("project: shop\n")
    store, card = FeatureStore(tmp_path), Entity(name="card")
    payments = source("card bigint, amount DOUBLE, at timestamp", settings={"client.id": "a"})
    store.apply([card, FeatureView(name="latest", entities=[card], source=payments)])
    view = store.get_feature_view("latest")
    assert [(field.name, field.dtype) for field in view.features] == [("amount", Float64)]
    assert view.stream_source == payments and view.batch_source is None


def test_a_type_that_json_format_does_not_know():
    with pytest.raises(InvalidError, match="give the KafkaSource a schema"):
        source("tags array<string>")

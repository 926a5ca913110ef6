"""Trains a fraud model on Tiffin's training set, then scores live payments over HTTP."""

import argparse
import json
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from features import REQUEST_FIELDS, apply_features, payments_source
from live import Client, Payment, Recorder, serving, streaming, wait_for
from model import Model
from numpy.typing import ArrayLike
from payments import make_world

from tiffin import FeatureService, FeatureStore

BUDGET_MS = 50
REQUEST = ["cc_num", "merchant_id", *REQUEST_FIELDS]


def training_set(store: FeatureStore, service: FeatureService, rows: pd.DataFrame) -> pd.DataFrame:
    """Each payment's features, as they were just before it."""
    entities = rows[[*REQUEST, "event_timestamp"]]
    table = store.get_historical_features(entities, service).to_df()
    return table.drop(columns=entities.columns).astype(float)


def as_messages(rows: pd.DataFrame) -> list[Payment]:
    return list(
        json.loads(rows.drop(columns="is_fraud").to_json(orient="records", date_format="iso"))
    )


def features_of(client: Client, payment: Payment, at: str) -> dict[str, Any]:
    return client.vector({name: payment[name] for name in REQUEST}, at)


def record_and_wait(client: Client, record: Recorder, payment: Payment) -> None:
    """Hours are played in seconds, so without the wait a card could outrun its last payment."""
    just_after = str(pd.Timestamp(payment["event_timestamp"]) + pd.Timedelta("1ns"))
    before = features_of(client, payment, just_after)["payments_15m"]
    record(payment)
    wait_for("a payment", lambda: features_of(client, payment, just_after)["payments_15m"] > before)


def score_live(
    client: Client, record: Recorder, model: Model, names: list[str], payments: list[Payment]
) -> pd.DataFrame:
    """Plays the payments forward. Each is scored at its own time, and then recorded."""
    results = []
    for payment in payments:
        start = time.perf_counter()
        served = features_of(client, payment, payment["event_timestamp"])
        (score,) = model.score([[served[name] for name in names]])
        results.append({**served, "score": score, "ms": 1000 * (time.perf_counter() - start)})
        record_and_wait(client, record, payment)
    return pd.DataFrame(results)


def catches(rows: pd.DataFrame, scores: ArrayLike) -> str:
    fraud, flagged = rows["is_fraud"].to_numpy(), np.asarray(scores) > 0.5
    caught, false_alarms = sum(fraud & flagged), sum(~fraud & flagged)
    return f"caught {caught:,} of {sum(fraud):,} frauds, with {false_alarms:,} false alarms"


def report(live: pd.DataFrame, scored: pd.DataFrame, offline: pd.DataFrame) -> None:
    print(f"Scored {len(live):,} live payments: {catches(live, scored['score'])}")
    served = scored[offline.columns].astype(float)
    same = np.isclose(served, offline, rtol=1e-9, atol=0, equal_nan=True).all(axis=1).sum()
    print(f"{same:,} of {len(served):,} served vectors equal the training set's")
    worst = scored.nlargest(1, "score").iloc[0]
    print(
        f"Highest score: {worst['score']:.2f}, {worst['distance_km']:,.0f} km from the previous "
        f"payment, with {worst['spent_1h']:.2f} spent in the hour before"
    )
    median, p99 = np.percentile(scored["ms"], [50, 99])
    verdict = "within" if p99 <= BUDGET_MS else "OVER"
    print(f"Latency: median {median:.2f} ms, p99 {p99:.2f} ms, {verdict} the {BUDGET_MS} ms budget")


def run(folder: Path, cards: int, live_count: int, broker: str | None) -> None:
    world = make_world(cards)
    past, live = world.payments[:-live_count], world.payments[-live_count:]
    for name, table in {**world.tables, "payments": past.drop(columns="is_fraud")}.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)

    (folder / "feature_store.yaml").write_text("project: fraud\n")
    store, topic = FeatureStore(folder), f"payments-{uuid.uuid4()}"
    service = apply_features(store, payments_source(broker, topic))
    training = training_set(store, service, past)
    model = Model(training, past["is_fraud"])
    print(f"Trained on {len(training):,} payments: {catches(past, model.score(training))}")

    store.materialize_incremental()
    with ExitStack() as stack:
        client = stack.enter_context(serving(folder))
        record = stack.enter_context(streaming(folder, broker, topic)) if broker else client.push
        scored = score_live(client, record, model, list(training.columns), as_messages(live))
    report(live, scored, training_set(store, service, live))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", metavar="HOST:PORT", help="send payments through this broker")
    parser.add_argument("--cards", type=int, default=2000)
    parser.add_argument("--live", type=int, default=1000, help="how many payments to score")
    arguments = parser.parse_args()
    if arguments.cards < 10 or not 1 <= arguments.live <= 30 * arguments.cards:
        parser.error("give at least 10 cards, and from 1 live payment up to 30 for each card")
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), arguments.cards, arguments.live, arguments.kafka)


if __name__ == "__main__":
    main()

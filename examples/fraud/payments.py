"""Made-up cards, accounts, issuers, merchants and payments, from a fixed seed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DAYS = 28
PAYMENTS_PER_CARD = 60
THEFTS_PER_CARD = 0.4
PAYMENTS_PER_THEFT = 4


@dataclass(frozen=True)
class World:
    tables: dict[str, pd.DataFrame]
    payments: pd.DataFrame  # In order of time, up to now.


def make_world(card_count: int) -> World:
    """Owners shop near home. A thief makes a few quick, larger payments somewhere else."""
    random = np.random.default_rng(0)
    issuers = pd.DataFrame({"issuer_id": range(20), "risk": random.uniform(0.1, 1, 20)})
    merchants = pd.DataFrame({"merchant_id": range(200), "chargeback_rate": random.beta(1, 9, 200)})
    accounts = pd.DataFrame(
        {
            "account_id": range(card_count // 2),
            "issuer_id": random.integers(len(issuers), size=card_count // 2),
            "age_days": random.integers(30, 4000, card_count // 2),
        }
    )
    cards = pd.DataFrame(
        {
            "cc_num": [f"1234 5555 {i // 10000:04} {i % 10000:04}" for i in range(card_count)],
            "account_id": random.integers(len(accounts), size=card_count),
        }
    )
    homes = random.uniform((40, -5), (55, 25), (card_count, 2))
    span = DAYS * 86400

    count = card_count * PAYMENTS_PER_CARD
    owners = random.integers(card_count, size=count)
    travel = np.where(random.random((count, 1)) < 0.03, 3, 0.1)
    honest = pd.DataFrame(
        {
            "card": owners,
            "seconds_ago": random.uniform(0, span, count),
            "merchant_id": random.integers(len(merchants), size=count),
            "amount": random.lognormal(3, 1, count),
            "is_fraud": False,
        }
    )
    honest[["latitude", "longitude"]] = homes[owners] + random.normal(0, travel, (count, 2))

    thefts = int(card_count * THEFTS_PER_CARD)
    theft = np.repeat(np.arange(thefts), PAYMENTS_PER_THEFT)
    risks = issuers["risk"].to_numpy()[accounts["issuer_id"].to_numpy()[cards["account_id"]]]
    rates = merchants["chargeback_rate"].to_numpy()
    victims = random.choice(card_count, thefts, p=risks / risks.sum())[theft]
    ends = random.uniform(0, span, thefts)[theft]
    stolen = pd.DataFrame(
        {
            "card": victims,
            "seconds_ago": ends + random.uniform(0, 1800, len(theft)),
            "merchant_id": random.choice(len(merchants), len(theft), p=rates / rates.sum()),
            "amount": random.lognormal(3.8, 1, len(theft)),
            "is_fraud": True,
        }
    )
    hideouts = homes[victims] + random.normal(0, 3, (thefts, 2))[theft]
    stolen[["latitude", "longitude"]] = hideouts + random.normal(0, 0.3, hideouts.shape)

    payments = pd.concat([honest, stolen]).sort_values("seconds_ago", ascending=False)
    payments = payments.reset_index(drop=True).round({"amount": 2, "latitude": 4, "longitude": 4})
    ages = pd.to_timedelta(payments.pop("seconds_ago"), "s")
    payments["event_timestamp"] = (pd.Timestamp.now("UTC") - ages).dt.floor("ms")
    payments["cc_num"] = cards["cc_num"].to_numpy()[payments.pop("card")]
    payments["payment_id"] = payments.index
    tables = {"cards": cards, "accounts": accounts, "issuers": issuers, "merchants": merchants}
    return World(tables, payments)

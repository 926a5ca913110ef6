"""`describe` of a service that joins views."""

import json

SNOWFLAKE = {
    "name": "fraud",
    "features": [
        {
            "view": "cards",
            "joins": [
                {"view": "accounts", "joins": [{"view": "cities", "prefix": "home_"}]},
                {
                    "view": "cities",
                    "left_on": ["last_city"],
                    "right_on": ["city"],
                    "filter": "size > 1\n AND size < 9",
                },
            ],
        },
        "shops",
    ],
}
TABLES = {
    "cards": "card,account,last_city\n1,10,Oslo\n",
    "accounts": "account,city\n10,Oslo\n",
    "cities": "city,size\nOslo,7\n",
    "shops": "shop,kind\n5,food\n",
}


def test_describe_draws_the_tree_and_names_its_keys(tiffin, tiffin_json, repo):
    keys = {name: text.partition(",")[0] for name, text in TABLES.items()}
    for name, text in TABLES.items():
        (repo / f"{name}.csv").write_text(text)
    definitions = {
        "entities": [{"name": key} for key in keys.values()],
        "feature_views": [
            {"name": name, "entities": [key], "source": {"path": f"{name}.csv"}}
            for name, key in keys.items()
        ],
    }
    (repo / "features.yaml").write_text(json.dumps(definitions))
    (repo / "service.yaml").write_text(json.dumps({"feature_services": [SNOWFLAKE]}))
    tiffin("apply")

    described = tiffin("feature-services", "describe", "fraud").stdout
    assert described.partition("\n\n")[2].splitlines() == [
        "# fraud needs card, shop",
        "# |-- cards",
        "# |   |-- accounts",
        "# |   |   `-- cities with prefix home_",
        "# |   `-- cities on last_city = city where size > 1\\n AND size < 9",
        "# `-- shops",
    ]
    service = tiffin_json("feature-services", "describe", "fraud")
    assert service["serving_keys"] == ["card", "shop"]

    (repo / "service.yaml").write_text("feature_services:\n- " + described.replace("\n", "\n  "))
    tiffin("apply")
    assert tiffin_json("feature-services", "describe", "fraud") == service

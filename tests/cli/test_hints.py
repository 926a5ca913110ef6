"""A hint leads to the mend."""

import pytest


@pytest.mark.parametrize(
    ("key", "feature", "hint"),
    [
        ("driverid", "stats:trips", "if 'driverid' is meant for it, rename that"),
        ("driver_id", "stats@1.0:trips", "pinned version, which can be trained on but not served"),
    ],
)
def test_an_online_read(applied, tiffin, key, feature, hint):
    assert hint in tiffin("get-online-features", "-e", f"{key}=1", "-f", feature, code=1).stderr


@pytest.mark.parametrize("cell", ["(3.25)", "3.25-", "#DIV/0!", "-", "?"])
def test_an_odd_number_does_not_make_a_source_text(repo, tiffin, cell):
    (repo / "visits.csv").write_text(f"driver_id,city,paid\n1,Oslo,4.5\n2,Oslo,{cell}\n")
    tiffin("apply")
    assert "row 2: column 'paid'" in tiffin("materialize-incremental", "now", code=1).stderr


def test_a_column_that_is_in_use_is_not_offered_for_a_missing_one(repo, tiffin):
    (repo / "pair.csv").write_text("id,x1,x2\n1,2,3\n")
    tiffin("ingest", "pair", "pair.csv", "--key", "id", "--static")
    refusal = tiffin("ingest", "pair", "--online", '{"id": 1, "x1": 2}', code=1).stderr
    assert "lack the column 'x2'" in refusal and "x1" not in refusal

"""`read_cases`: a table in memory, judged as `fit` would."""

import json

import numpy as np
import pandas as pd
import pytest

from unswayed import InputError, InputWarning
from unswayed.core.documents import declared
from unswayed.core.schema import ColumnFacts, PlainVariable, SavedVariable, Schema
from unswayed.tables import encode_cases, read_cases

pytestmark = pytest.mark.filterwarnings("error")
FRAME = pd.DataFrame(
    {
        "id": range(12),
        "grade": pd.Categorical(["low", "high", None] * 4, ["low", "mid", "high"], ordered=True),
        "item": [0, 1, 2, 1] * 3,
        "ward": [1, 2, 2, -1] * 3,
        "ill": [0, 1] * 6,
    }
)


def test_words_have_states_and_numbers_have_none():
    with pytest.warns(InputWarning, match="'id' is left out"):
        table = read_cases(FRAME, target="ILL", categorical="ward", missing={"ward": -1})
    states = {variable.name: variable.states for variable in table.variables}
    assert states == {"grade": ("low", "mid", "high"), "item": (), "ward": ("1", "2"), "ill": ("0", "1")}
    np.testing.assert_array_equal(table.values[1:4], [[2, 1, 1, 1], [np.nan, 2, 1, 0], [0, 1, np.nan, 1]])
    assert table.unread == ("id",)
    schema = Schema()
    schema.nodes = table.variables
    np.testing.assert_array_equal(encode_cases(schema, FRAME), table.values)


def test_only_the_columns_asked_for_are_read_and_none_is_left_out():
    table = read_cases(FRAME.assign(junk=None), only=["item", "id"])
    assert [variable.name for variable in table.variables] == ["id", "item"]
    assert table.unread == ("grade", "ward", "ill", "junk")
    with pytest.raises(InputError, match="Did you mean 'item'"):
        read_cases(FRAME, only=["itme"])
    with pytest.raises(InputError, match="cannot be ignored"):
        read_cases(FRAME, only=["item"], ignore=["item"])


def test_rows_without_the_target_are_left_out():
    with pytest.warns(InputWarning, match="missing in 4 of 12 rows"):
        assert read_cases(FRAME, target="grade", only=["item"]).values.shape == (8, 2)


def test_a_column_that_gives_the_target_away():
    total = np.random.default_rng(0).normal(size=100)
    with pytest.warns(InputWarning, match="'total' alone determines"):
        read_cases({"total": total, "ill": total > 0}, target="ill")


def test_records():
    variable = PlainVariable("sex", ("m", "f"), ("9",), ColumnFacts("Sex", codes=(1.0, 2.0)))
    record = json.loads(json.dumps(variable.to_record()))
    assert declared(record, SavedVariable).variable() == variable
    columns = [{"codes": [1]}, {"span": [2, 1]}, {"span": [0, float("inf")]}, {"count": True}, {"label": 1}, []]
    changes = [{"name": 3}, {"states": ["m", "m"]}, {"missing": [9]}, {"more": 1}, *({"column": c} for c in columns)]
    for damaged in [None, {}, *(record | change for change in changes)]:
        with pytest.raises(InputError):
            declared(damaged, SavedVariable)


def test_nhanes(shared):
    path, items = shared / "data/tables/nhanes_DPQ_J.xpt", [f"DPQ0{number}0" for number in range(1, 10)]
    table = read_cases(path, only=items, missing=[7, 9])
    assert np.unique(table.values[~np.isnan(table.values)]).tolist() == [0, 1, 2, 3]
    assert table.variables[0].facts.label == "Have little interest in doing things"
    with pytest.warns(InputWarning, match=r"missing=\[7, 9\]") as caught:
        read_cases(path, only=items)
    assert len(caught) == 1

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unswayed import InputError, InputWarning
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.tables import encode_cases
from unswayed.tables.columns import split_column


def uniform(name, states, **fields):
    return Discrete(name, states, (), np.full(len(states), 1 / len(states)), **fields)


NETWORK = Network(
    (
        uniform("chest_pain", ("Yes", "None", "3", "0.1", "NA", "True"), missing=("-9", "skipped")),
        uniform("alike", ("Aa", "aa", "01", "1")),
        uniform("binned", ("low", "2", "high"), cutoffs=(0.1, 3.0), missing=("0",)),
        Gaussian("normal", (), (), np.zeros(1), np.zeros((1, 1)), np.array(1.0), np.array(np.inf), ("-9", "skipped")),
    )
)
NUMBERS = [0, 1, 2, 3, -9, 0.1, 0.7, -0.0, 2.9999, 1e30, np.nan, np.inf]
TEXTS = [
    "yes",
    " YES ",
    "None",
    "NA",
    "na",
    "?",
    "",
    " ",
    "Aa",
    "AA",
    "aa",
    "01",
    "3.0",
    " 3",
    "-9.0",
    "Skipped",
    "low",
]
TEXTS += ["1e-1", "1_0", "１", "inf", "nan", "1e999", "+.1", "3.", "0x1", "1 e3", "1e 3", "\xa02", "3\0", "1d0"]


def one_by_one(node, value):
    try:
        return node.code(value)
    except InputError:
        return np.nan


@given(
    st.one_of(
        st.lists(st.sampled_from([*NUMBERS, *TEXTS, None, True, pd.NA])).map(
            lambda cells: pd.Series(cells, dtype=object)
        ),
        st.builds(pd.Series, st.lists(st.sampled_from(TEXTS)), dtype=st.sampled_from(["str", "category", object])),
        st.builds(pd.Series, st.lists(st.sampled_from(NUMBERS)), dtype=st.sampled_from([float, "float32", "Float64"])),
        st.builds(pd.Series, st.lists(st.sampled_from([0, 1, 3, -9, None])), dtype=st.just("Int64")),
    )
)
def test_a_table_is_encoded_as_its_cells_are(series):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)
        cases = encode_cases(NETWORK, pd.DataFrame(dict.fromkeys(NETWORK.variables, series)))
    expected = [[one_by_one(node, value) for node in NETWORK.nodes] for value in series.array]
    np.testing.assert_array_equal(cases, np.reshape(expected, (-1, 4)))


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@pytest.mark.parametrize("text", TEXTS)
def test_each_odd_text(text):
    cases = encode_cases(NETWORK, {name: [text] for name in NETWORK.variables})
    np.testing.assert_array_equal(cases[0], [one_by_one(node, text) for node in NETWORK.nodes])


def test_single_precision_is_read_as_it_prints():
    singles = (np.random.default_rng(0).normal(size=3000) * np.logspace(-8, 8, 3000)).astype(np.float32)
    assert split_column(pd.Series(singles)).numbers.tolist() == [float(str(single)) for single in singles]


def test_unseen_values_warn_once_a_column():
    with pytest.warns(
        InputWarning, match=r"'chest_pain' holds 'maybe', '7' in 3 of 5 rows \(first in row 1\)"
    ) as caught:
        cases = encode_cases(NETWORK, {"chest_pain": ["yes", "maybe", "maybe", 7, "?"], "id": range(5)})
    assert len(caught) == 1
    assert np.argwhere(~np.isnan(cases)).tolist() == [[0, 0]]


def test_only_the_variables_asked_for_are_read():
    frame = {"Chest pain": ["none"], "alike": ["junk"], "binned": [5]}
    for variables in ([0, 2], ["chest_pain", "binned"], np.array([0, 2])):
        np.testing.assert_array_equal(encode_cases(NETWORK, frame, variables), [[1, np.nan, 2, np.nan]])

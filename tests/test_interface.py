"""The package as an editor and a newcomer see it."""

import ast
import warnings
from pathlib import Path

import numpy as np
import pytest
from past_cases import decision_on, patients

import unswayed as us


def test_editors_see_the_public_names():
    block = next(node for node in ast.parse(Path(us.__file__).read_text()).body if isinstance(node, ast.If))
    homes = {alias.asname: line.module for line in block.body for alias in line.names}
    modules = dict.fromkeys(us._MODULES, "unswayed")
    assert homes == modules | {name: f"unswayed.{home}" for name, home in us._HOMES.items()}
    assert {*dir(us)} == {*homes, "__version__"}
    assert [us.__getattr__(name).__name__ for name in modules] == ["unswayed.plots", "unswayed.sklearn"]


@pytest.mark.parametrize("name", ["agreement", "weights", "thresholds", "error_bars", "flowchart", "promises"])
def test_plots_refuse_the_wrong_object(name):
    best = decision_on(patients(60)).select(budget=1)
    with pytest.raises(us.InputError, match="not Selection"):
        getattr(us.plots, name)(best, *[{}] * (name in ("thresholds", "error_bars")))


def test_none_is_no_name_and_capitals_do_not_matter():
    rows = patients(200)
    decision, nothing = decision_on(rows), {"require": None, "exclude": None}
    assert decision.select(budget=2, **nothing) == decision.select(budget=2)
    assert decision.frontier(**nothing) == decision.frontier()
    plan = decision.plan(budget=2, require="AGE", exclude=None)
    assert (plan.target, plan.positive, plan.threshold) == ("outcome", ("ill",), 0.5)
    assert (plan.first_test, plan.held_out) == ("age", None)
    result = us.evaluate(rows, "Outcome", positive="ill", budget=1, folds=2, require="AGE", exclude=None)
    assert result.fixed_set.features == (("age",), ("age",))
    with pytest.raises(us.InputError, match="given twice"):
        decision.assess({"age": 30, "Age": 70})


def test_a_series_is_no_name():
    rows = patients(60)
    for call in (lambda: us.fit(rows, rows.outcome), lambda: us.Decision(us.fit(rows, "a"), rows.a, positive="yes")):
        with pytest.raises(us.InputError, match=r"^Expected the name .* not a Series"):
            call()


def test_a_coverage_needs_counts():
    network = us.from_accuracies({"test": ["swab"], "sensitivity": [0.9], "specificity": [0.8]}, prevalence=0.4)
    with pytest.warns(us.InputWarning, match="no counts"):
        assert us.Decision(network, "condition", positive="present").select(budget=1, coverage=0.9).interval is None


def test_the_advice_on_encodings_fits_the_call(tmp_path):
    (path := tmp_path / "cases.csv").write_bytes("y,x\nGröße,a\nklein,b\n".encode("cp1252"))
    with pytest.raises(us.InputError, match=r"reading=\{'encoding': 'cp1252'\}"):
        us.fit(path, "y")
    with pytest.raises(us.InputError, match=r"read_table\(path, encoding='cp1252'\)"):
        decision_on(patients(60), costs=path)


@pytest.mark.parametrize("columns", [slice(None), slice(-1)], ids=["with the target", "without"])
@pytest.mark.parametrize(
    "options", [{}, {"structure": "tan"}, {"numeric": "gaussian"}, {"prior_size": 5, "prevalence": {"ill": 0.3}}]
)
def test_training_rows_are_not_held_out(tmp_path, options, columns):
    rows = patients(200, gaps=0.0 if "structure" in options else 0.05)
    us.save(us.fit(rows, "outcome", **options), tmp_path / "model.json")
    decision = us.Decision(us.load(tmp_path / "model.json"), "outcome", positive="ill")
    with pytest.raises(us.InputError, match="those that the model was learned from"):
        decision.plan(budget=1, held_out=rows.iloc[::-1, columns])
    with warnings.catch_warnings(action="error"):
        assert decision.plan(budget=1, held_out=patients(200, seed=1).iloc[:, columns]).held_out.rows == 200


@pytest.mark.parametrize("numeric", ["bins", "gaussian"])
def test_a_column_that_determines_the_target_is_warned_of(numeric):
    rows = patients(300)
    scored = rows.assign(outcome=np.where(rows.age >= 61, "ill", "well"))
    with pytest.warns(us.InputWarning, match="Column 'age' alone determines"):
        us.fit(scored, "outcome", numeric=numeric)
    with pytest.warns(us.InputWarning, match="Column 'ward' alone determines"):
        us.fit(rows.assign(ward=rows.outcome + rows.a), "outcome", numeric=numeric)
    scored.loc[299, ["age", "outcome"]] = 30.0, "ill"
    with warnings.catch_warnings(action="error"):
        for innocent in (rows, scored, scored[:15]):
            us.fit(innocent, "outcome", numeric=numeric)

"""The recipes of docs/architecture.md: a rule or a population needs no more than its protocol asks."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import unswayed as us
from unswayed.api.decision import decision_of
from unswayed.engines.setting import setting_of
from unswayed.core.protocols import Population, Rule
from unswayed.networks.sets.criteria import CRITERIA
from unswayed.report import wording

_rng = np.random.default_rng(0)
ROWS = pd.DataFrame((_rng.random((200, 3)) < _rng.random((200, 1))).astype(int), columns=list("abc"))
CASES = ROWS.assign(y=(ROWS.sum(axis=1) + _rng.normal(size=200) > 1.5).astype(int))


def majority(frame):
    return frame.sum(axis=1) > 1


def only(protocol, whole):
    """`whole` with nothing but the members of the protocol."""
    return SimpleNamespace(**{name: getattr(whole, name) for name in vars(protocol) if name[0] != "_"})


def answers(decision):
    plan = decision.plan(stop_at=0.9)
    return [
        decision.assess({"a": 1}).to_dict(),
        decision.rank().to_dict(),
        decision.select(budget=1).to_dict(),
        plan.apply(ROWS).decision.tolist(),
        plan.protocol().apply(ROWS).cost.tolist(),
    ]


def test_the_engines_ask_no_more_than_the_protocols():
    decision = us.keep(majority, ROWS, precision=0.05)
    setting = setting_of(decision)
    rule, population = only(Rule, setting.problem.rule), only(Population, setting.problem.population)
    bare = decision_of(replace(setting, problem=replace(setting.problem, rule=rule, population=population)))
    assert answers(bare) == answers(decision)


def test_every_criterion_has_its_words():
    assert wording.CRITERIA.keys() == CRITERIA.keys()


@pytest.mark.parametrize("kind", ["threshold", "zones", "kept"])
def test_no_criterion_is_scored_as_another(kind):
    if kind == "kept":
        decision, names = us.keep(majority, ROWS, precision=0.05), CRITERIA.keys() - {"utility"}
    else:
        threshold = 0.4 if kind == "threshold" else [0.3, 0.7]
        decision, names = us.Decision(us.fit(CASES, "y"), "y", positive=1, threshold=threshold), CRITERIA.keys()
    scores = {round(decision.select(budget=1, require=["a"], criterion=name).score, 9) for name in names}
    assert len(scores) == len(names)

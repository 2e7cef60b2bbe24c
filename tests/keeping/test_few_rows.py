"""An outcome that few past cases have, or none, keeps its floor on later real cases."""

import numpy as np
import pandas as pd
import pytest

import unswayed as us
from unswayed.core.floors import allowed_loss

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")


@pytest.mark.parametrize(("rows", "cutoff", "seed", "referrals"), [(60, 15, 7, 1), (100, 18, 5, 0), (300, 18, 7, 3)])
def test_a_score_with_hardly_a_referral_keeps_its_floor(shared, rows, cutoff, seed, referrals):
    answers = pd.read_csv(shared / "data" / "tables" / "phq9.csv").dropna().astype(int)
    past, later = answers.sample(rows, random_state=seed), answers[answers.sum(axis=1) >= cutoff][:300]
    plan = us.keep(us.Score(list(answers), cutoffs=[cutoff], labels=["clear", "refer"]), past).plan(stop_at=0.99)
    assert (past.sum(axis=1) >= cutoff).sum() == referrals
    assert (plan.apply(later).decision == "clear").mean() <= allowed_loss(0.99)
    assert plan.apply(past).cost.mean() < 6


def test_a_functions_item_may_have_an_answer_of_its_scale_that_no_row_has():
    past = pd.DataFrame(np.random.default_rng(0).integers(4, size=(60, 3)), columns=list("abc")).assign(d=0)
    plan = us.keep(lambda table: table.sum(axis=1) >= 8, past).plan(stop_at=0.99)
    assert plan.run({"a": 3, "b": 2, "c": 2, "d": 2}.get).decision is True


def test_a_function_is_searched_for_the_outcome_that_no_row_has():
    past = pd.DataFrame(np.eye(4, dtype=int).repeat(20, axis=0) * 3, columns=list("abcd"))
    decision = us.keep(lambda table: np.where(table.sum(axis=1) >= 9, "refer", "clear"), past)
    assert decision.plan(stop_at=0.99).run(lambda item: 3).decision == "refer"

"""`Plan.protocol`: a plan's diagram, with what it promises under the model and shows on held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.protocol import Protocol, protocol_of
from unswayed.core.decider import UNDECIDED, Codes
from unswayed.core.diagrams import Frozen, Question
from unswayed.core.errors import InputError, checked_choice, checked_whole, warn
from unswayed.core.floors import warn_of_outcomes_given_up
from unswayed.core.observed import Observed
from unswayed.core.progress import progress
from unswayed.core.promises import Promise
from unswayed.core.schema import Cases
from unswayed.engines.setting import Setting
from unswayed.engines.shares import ENOUGH_OF_AN_OUTCOME, Agreement, sampled_mean, sampled_share, with_rare
from unswayed.evaluation.checking import Floors, record_of
from unswayed.evaluation.held_out import HeldOut, HeldOutArguments
from unswayed.evaluation.observing import observed_of, tried
from unswayed.policies.battery_following import follower_of
from unswayed.policies.freezing.freeze import SHAPES
from unswayed.policies.freezing.pool import Pool, counted_agreement, pool_of, profile_of
from unswayed.policies.planner import Planner
from unswayed.policies.policy import Policy
from unswayed.policies.replay import replay
from unswayed.policies.rounds.tails import staged_diagram

_CASES = 20_000  # that the promised figures come from; none of them was fitted to
_RARE_CASES = 2000  # drawn for an outcome that those have too few of
_MANY_HANDED_OVER = 0.05
_EFFORT = 0.2  # in freezing the plan of a fold, of which there are up to five


class Source(NamedTuple):
    """What a protocol takes from its plan.

    Attributes:
        planner_under: Gives the plan's policy, for its own `setting` or a fold's.
        is_calibrated: That policy's stops depend on the calibration.
        level: The level that sets its floors, if any.
        floors: What held-out rows are to show.
        promise: What audits hold it to. Without one, the protocol makes its own.
        observed: What the plan changed on past rows, if those are gone.
    """

    setting: Setting
    planner_under: Callable[[Setting], Planner]
    is_calibrated: bool
    level: float | None
    floors: Floors
    promise: Promise | None
    observed: Observed | None


@progress("Freezing the plan")
def frozen_plan(plan: Source, shape: Any, max_nodes: Any, asked: HeldOutArguments) -> Protocol:
    """The protocol of a plan. The other arguments are those of `Plan.protocol`."""
    setting = plan.setting
    setting.problem.check_private()
    shape, max_nodes = checked_choice("shape", shape, SHAPES), checked_whole("max_nodes", max_nodes, 1)
    if not all(isinstance(label, str | int | float) for label in setting.outcomes):
        raise InputError("A protocol holds plain data only, so each outcome must be a text or a number.")
    asked.refuse_without_rows()
    held_out = None if asked.held_out is None else HeldOut(setting, asked, plan.floors)
    diagram, truth = staged_diagram(setting, plan.planner_under(setting), shape, max_nodes), setting.problem.truth
    blanks = [usual.blank and round(usual.blank, 3) for usual in setting.problem.training_counts()]
    pool = pool_of(setting.problem, _CASES, (setting.sampling.seed, 8))
    follower = follower_of(diagram, tuple(setting.outcomes), setting.costs)
    ends, turns = replay(follower, pool.values)
    agreement, count = _agreement(follower, setting, pool, ends.outcome), len(pool.values)

    def without_fold(fold: Setting) -> Policy:
        own = staged_diagram(fold, plan.planner_under(fold), shape, max_nodes, _EFFORT)
        return follower_of(own, tuple(fold.outcomes), fold.costs)

    observed = observed_of(setting, tried(setting, without_fold, plan.is_calibrated))
    frozen = Frozen(
        observed=observed or (plan.observed and replace(plan.observed, is_of_plan=True)),
        diagram=diagram,
        promise=plan.promise,
        outcomes=tuple(setting.outcomes),
        costs=setting.costs,
        truth=truth and Question.of(truth.variable),
        right=tuple(truth.outcomes) if truth else (),
        positive=setting.problem.positive_labels,
        as_booleans=setting.problem.tags.has_log_odds,
        profiles=tuple(map(profile_of, diagram.questions.nodes, pool.values.T, blanks)),
        expected_cost=sampled_mean(setting.costs.spent(turns > 0)),
        expected_sdp=agreement.overall,
        among=agreement.among,
        share_reached=sampled_share(int(ends.reached.sum()), count),
    )
    if (handed_over := (ends.outcome == UNDECIDED).mean()) > _MANY_HANDED_OVER:
        warn(
            f"This protocol hands over {handed_over:.0%} of cases: they have every test and get no decision, since it "
            "does not hold the rule. To have them decided, give load_protocol the rule, or keep one that is a sum, "
            "such as a logistic model. A forest hands over far fewer if it is kept with rows that it was not fitted to."
        )
    warn_of_outcomes_given_up(setting.by_outcome(frozen.among), "protocol", plan.level)
    if held_out is not None:
        check = held_out.last_passing([(setting, follower)], lambda policy, rows: rows.trial(policy))[1]
        frozen = replace(frozen, held_out=record_of(check))
    return protocol_of(frozen)


def _agreement(follower: Policy, setting: Setting, pool: Pool, decided: Codes) -> Agreement:
    """The protocol's agreement, in all cases and in those of each outcome. A case that gets no decision agrees."""
    problem, count = setting.problem, len(setting.outcomes)
    whole = problem.cases_from(pool.values)
    pool = pool._replace(outcomes=problem.yardstick(whole, pool.outcomes, decided))
    agreement = counted_agreement((decided == pool.outcomes) | (decided < 0), pool.outcomes, count, decided)
    rare = np.flatnonzero(pool.counts(slice(None), count) < ENOUGH_OF_AN_OUTCOME).tolist()

    def decide(cases: Cases) -> Codes:
        outcomes = replay(follower, cases[:, list(problem.features)]).last.outcome
        return np.where(outcomes == UNDECIDED, problem.decide(cases), outcomes)

    return with_rare(agreement, rare, problem, decide, _RARE_CASES, setting.sampling.seed)

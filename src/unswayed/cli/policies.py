"""The options that lead to a plan or a protocol, and the words that the commands share for both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.cli.groups import given, option, refuse
from unswayed.cli.keeping import Keeping
from unswayed.cli.observed import say_observed
from unswayed.cli.options import Choosing, Deciding
from unswayed.cli.past_cases import Split, shown
from unswayed.cli.terminal import announce_compiling, say, say_table
from unswayed.core.errors import InputError
from unswayed.core.words import amount, chance, counted, joined
from unswayed.report import wording

if TYPE_CHECKING:
    from unswayed.core.diagrams import Questionnaire
    from unswayed.policies.runner import Runner

_USUAL_STOP_AT = 0.95


class Serving(NamedTuple):
    """A plan or a protocol that is ready for open cases. `goal` says in a sentence where its decisions come from."""

    runner: "Runner"
    goal: str
    questions: "Questionnaire"
    words_for: Callable[[Any], str]
    network: "us.Network | None"


@dataclass(frozen=True, kw_only=True)
class Planning:
    """A saved plan or protocol, or a model and a goal."""

    stop_at: Annotated[
        float | None,
        option(
            metavar="[OUTCOME=]SDP",
            help="Stop once a case's decision is this sure to stay: 0.95, or clear=0.995,refer=0.9.",
        ),
    ] = None
    budget: Annotated[
        float | None, option(metavar="COST", help="Instead: the most that a case may cost; without --costs, in tests.")
    ] = None
    rounds: Annotated[
        int | None, option(metavar="N", help="The most times that a case waits for results. A round orders many tests.")
    ] = None
    within: Annotated[
        float | None,
        option(metavar="POINTS", help="Also go on until a score's total is --stop-at sure to be this close."),
    ] = None
    choosing: Choosing
    deciding: Deciding

    def plan(self, past: Split, agreement: float | None = None, usual_stop_at: float | None = None) -> "us.Plan":
        """The plan that these options ask for. A saved one keeps its goal and limits, unless they are given anew."""
        from unswayed.api.decision import decision_of
        from unswayed.api.plan import setting_to_replan
        from unswayed.api.records import GOAL, is_plan_file

        saved = None
        goal, usual = {"budget": self.budget, "stop_at": self.stop_at}, {"stop_at": usual_stop_at}
        if self.budget is not None and self.stop_at is not None:
            raise InputError("Give --stop-at or --budget, not both.")
        if agreement is not None and past.held_out is None:
            raise InputError("--agreement needs rows to show it on, in --held-out. Without them, give --stop-at.")
        has_goal = self.budget is not None or self.stop_at is not None
        if is_plan_file(self.deciding.model.source):
            saved = _saved_plan(past.deciding)
            decision, usual = decision_of(setting_to_replan(saved)), {name: getattr(saved, name) for name in GOAL}
        elif has_goal or usual_stop_at is not None or agreement is not None or past.sensitivity is not None:
            decision = past.deciding.decision(past.training)
        else:
            raise InputError("Give either --stop-at (such as 0.95) or --budget (such as 4).")
        limits = {name: names for name, names in self.choosing.options(decision.features).items() if names}
        options: dict[str, Any] = usual | (goal if has_goal else {}) | limits
        options |= {} if self.budget is None else {"within": None}  # which is part of the goal that a budget replaces
        options |= {
            name: own for name, own in {"rounds": self.rounds, "within": self.within}.items() if own is not None
        }
        if saved is not None and options == usual and past.held_out is None:
            return saved
        return decision.plan(**options, **past.options(), agreement=agreement)

    def serving(self) -> Serving:
        """The saved protocol, or else the plan, which has a usual goal."""
        from unswayed.api.protocol import frozen_of
        from unswayed.policies.serving import runner_of

        if (protocol := saved_protocol(self.deciding.model.source, given(self), self.deciding.keeping)) is not None:
            goal, lead = f"This is protocol {protocol.fingerprint}.", f"{protocol.target} = " if protocol.target else ""
            questions = frozen_of(protocol).diagram.questions
            return Serving(runner_of(protocol), goal, questions, lambda label: f"{lead}{label}", None)
        problem = setting_of(plan := self.plan(Split(self.deciding), usual_stop_at=_USUAL_STOP_AT)).problem
        return Serving(runner_of(plan), goal_of(plan), problem.questions, problem.words_for, plan.network)


def saved_protocol(path: str, flags: list[str], keeping: Keeping) -> "us.Protocol | None":
    """The protocol at `path`, if it is one. Being frozen, it refuses the `flags`, which would make another.

    Only --rule is taken: the plan that it was frozen from, as a file or in a module.
    """
    from unswayed.api.protocol import is_protocol_file

    if not is_protocol_file(path):
        return None
    refuse([flag for flag in flags if flag != "--rule"], path, "a frozen protocol")
    is_file = (keeping.rule or "").lower().endswith(".json")
    return us.load_protocol(path, rule=us.load_plan(str(keeping.rule)) if is_file else keeping.own_rule())


def _saved_plan(deciding: Deciding) -> "us.Plan":
    """A saved plan, as this run is to compute it."""
    from unswayed.api.plan import computed_with

    path = deciding.model.source
    refuse(given(deciding, but=("rule", "precision", "computing")), path, "a saved plan that has its own")
    announce_compiling()
    plan, computing = us.load_plan(path, rule=deciding.keeping.own_rule()), deciding.computing.options()
    computing |= {} if deciding.precision == Deciding.precision else {"precision": deciding.precision}
    return computed_with(plan, {name: value for name, value in computing.items() if value})


def goal_of(plan: "us.Plan") -> str:
    """When the plan stops, in a sentence."""
    waits = f" No case takes more than {counted(plan.rounds, 'round')}." if plan.rounds else ""
    waits += (
        ""
        if plan.within is None
        else f" Its total must also be that sure to be within {plan.within:g} of its estimate."
    )
    if plan.stop_at is None:
        return f"No case costs more than {amount(plan.budget or 0)}.{waits}"
    if isinstance(plan.stop_at, dict):
        levels = joined(f"{chance(level)} for {outcome}" for outcome, level in plan.stop_at.items())
        return f"A case stops once its decision is this sure to stay as it is (its SDP): {levels}.{waits}"
    sure = f"{chance(plan.stop_at)} sure to stay as it is (its SDP)"
    return f"A case stops once its decision is {sure}{wording.floor(plan.stop_at)}.{waits}"


def say_figures(noun: str, policy: "us.Plan | us.Protocol") -> None:
    """Print what a plan or a protocol costs and how often it keeps the decision: on real rows, and by the model."""
    from unswayed.policies.serving import runner_of

    count = len(policy.features)
    whole = (costs := runner_of(policy).policy.objective.costs).total(range(count))
    if policy.held_out is not None:
        say(shown(policy.held_out), "")
    elif policy.observed is not None:
        say_observed(noun, policy.observed, costs)
    has_rows = policy.held_out is not None or policy.observed is not None
    everything = (
        "" if runner_of(policy).policy.problem.gates else f" against {amount(whole)} for {wording.every(count)},"
    )
    say(
        f"{'By the model, the' if has_rows else 'The'} {noun} costs {wording.mean_cost(policy.expected_cost)} a case "
        f"on average,{everything} and gives the same decision in "
        f"{wording.share(policy.expected_sdp)} of cases."
    )
    if policy.held_out is not None or policy.observed is None:
        say_agreements(policy.expected_sdp, policy.among)


def say_agreements(overall: "us.Bounded", among: Mapping[Any, Any]) -> None:
    """Print the agreement of a set, a plan or a protocol: in all cases, and in those of each outcome."""
    say("", "The decision is the same as with all tests in:")
    say_table(wording.agreements(overall, among), "><")
    say("")

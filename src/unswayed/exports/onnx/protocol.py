"""From a protocol to its graph, whose moves are held to what always holds as policies/policy.py holds any policy's."""

import json
from operator import ge

import numpy as np

from unswayed.core.batteries import DECISIVE
from unswayed.core.decider import BLANK, STOP, UNDECIDED, UNSCORED, Decider
from unswayed.core.diagrams import Diagram, Frozen, Question
from unswayed.core.errors import InputError
from unswayed.core.results import plain
from unswayed.core.schema import ENDLESS
from unswayed.core.values import as_number
from unswayed.exports.onnx.moves import Move, moves, open_move
from unswayed.exports.onnx.rules import Tally, behind, is_among, skipped_by
from unswayed.exports.onnx.tensors import Graph, Tensor, beside
from unswayed.exports.protocols import record_of
from unswayed.policies.battery_following import follower_of
from unswayed.policies.following import FrozenRule, padded


def onnx_of(frozen: Frozen) -> bytes:
    """The content of a protocol's ONNX file. docs/protocols.md describes its inputs and outputs."""
    diagram, graph, questions = frozen.diagram, Graph(), frozen.diagram.questions.nodes
    if diagram.limits.within is not None:
        raise InputError("A graph gives decisions, and does not estimate totals. To write one, plan without within.")
    rule, count = follower_of(diagram, frozen.outcomes, frozen.costs).problem, len(questions)
    cases, is_refused = _coded(graph.input("values", float, count), questions)
    closed = graph.input("no_result", bool, count)
    tallies: list[Tally] = []
    move, available = _steps(diagram, rule, _with_blanks(rule, cases, closed), closed, tallies)
    for tally in tallies:
        is_refused |= tally.is_refused
    move = move.changed(is_refused, outcome=UNDECIDED, sdp=np.nan, reached=False, test=STOP)
    goes_on = move.test >= 0
    move = move.changed(goes_on, outcome=UNDECIDED, sdp=np.nan, reached=False)
    if diagram.reads_bundles and not diagram.scales:
        costs = frozen.costs
        is_paid = move.test.at_least(0).looked_up(costs.groups).equals(costs.groups) & (costs.own == 0)
        move = move._replace(along=move.along | is_paid | costs.is_free)
    order = goes_on & (
        move.test.equals(np.arange(count)) | move.along & available & ~behind(rule.gates, available, count)
    )
    outputs = {
        "order": (order, count),
        "decision": (move.outcome.at_least(-1).to(int), len(rule.starts) - 1),
        "sdp": (move.sdp, 1),
        "reached": (move.reached, 1),
        "handed_over": (~goes_on & move.outcome.equals(UNDECIDED).any(), 1),
    }
    tests = [{"name": test.name, "answers": list(test.states) if test.cutoffs is None else []} for test in questions]
    labels = {name: plain(own) for name, own in rule.outputs.items()} or plain(frozen.outcomes)
    notes = {
        "tests": json.dumps(tests),
        "outcomes": json.dumps(labels),
        "fingerprint": record_of(frozen)["fingerprint"],
    }
    return graph.model("protocol", outputs, notes).SerializeToString()


def _coded(values: Tensor, questions: tuple[Question, ...]) -> tuple[Tensor, Tensor]:
    """The codes of the values, and which cases have one that is no answer to its test."""
    is_named = np.array([bool(test.states) and test.cutoffs is None for test in questions])
    is_binned = np.array([test.cutoffs is not None for test in questions])
    missing = [
        [] if named else [as_number(text) for text in test.missing]
        for test, named in zip(questions, is_named, strict=True)
    ]
    is_given = ~(values.is_nan | is_among(values, [[own for own in part if own is not None] for part in missing]))
    bins = values.count(ge, padded([test.cutoffs or () for test in questions], np.nan))
    codes = is_given.where((is_given & is_binned).where(bins, values.at_least(-ENDLESS).at_most(ENDLESS)), np.nan)
    is_off_scale = ~is_among(codes, [test.choices for test in questions]) & [
        test.is_scale and not test.states for test in questions
    ]
    return codes, (is_given & (is_named & (codes > codes.apply("Floor")) | is_off_scale)).any()


def _with_blanks(rule: Decider, cases: Tensor, closed: Tensor) -> Tensor:
    """The cases with BLANK for each closed test in which the rule decides on that."""
    return (cases.is_nan & closed & (rule.blanks == BLANK)).where(BLANK, cases)


def _steps(diagram: Diagram, rule: Decider, cases: Tensor, closed: Tensor, tallies: list[Tally]) -> tuple[Move, Tensor]:
    """Where each case stands, and the tests that it can still have. It adds the tally of each total to `tallies`."""
    count, limits = len(rule.features), diagram.limits
    skipped = skipped_by(rule.gates, cases, count)
    unseen = cases.is_nan & ~skipped
    available = unseen & ~closed & ~np.isin(range(count), limits.excluded)
    if diagram.scales:
        move, settled, is_sure = _by_scales(diagram, cases, available, tallies)
    else:
        tally = diagram.total and Tally(FrozenRule(diagram, rule.outcomes), diagram.total, cases)
        tallies += [tally] if tally else []
        move, settled = moves(diagram, cases, available, tally), tally.settled if tally else open_move(cases).outcome
    is_settled = ~(move.sdp >= 1) & ~settled.equals(UNDECIDED).any()
    move = move.changed(is_settled, outcome=settled, sdp=1.0, reached=(settled >= 0).any(), test=STOP, along=False)

    def asked(rows: Tensor, tests: Tensor) -> Move:
        return move.changed(rows & tests.any(), test=tests.first())

    outputs = np.arange(len(rule.starts) - 1).repeat(np.diff(rule.starts))
    is_own = move.outcome.columns(outputs).equals(np.arange(len(outputs)) - rule.starts[outputs])
    threats = (~(cases < BLANK) & ~skipped).meets(rule.forces) & ~is_own
    move = move.changed(threats.any() & ~(move.sdp >= 1), reached=False)
    move = asked(move.test < 0, available & rule.forces.any(axis=1))
    if not limits.has_budget:
        is_short = (move.test < 0) & ~move.reached & ~move.outcome.equals(UNSCORED).all()
        move = asked(is_short & (move.outcome.equals(UNDECIDED).any() | ~(unseen & ~available).any()), available)
    move = asked(available.any(), available & np.isin(range(count), limits.required))
    for gate in rule.gates:
        move = move.changed(available.columns([gate.item]) & move.test.equals(gate.skips).any(), test=gate.item)
    if rule.outputs:  # A scale whose outcome is only a guess has none.
        is_guess = ~is_sure | threats.meets(outputs[:, None] == np.arange(len(rule.outputs)))
        is_open = beside(*(tally.settled for tally in tallies)).equals(UNDECIDED)
        move = move._replace(outcome=(is_guess & is_open & (move.outcome >= 0)).where(UNSCORED, move.outcome))
    return move, available


def _by_scales(diagram: Diagram, cases: Tensor, available: Tensor, tallies: list[Tally]) -> tuple[Move, Tensor, Tensor]:
    """A battery's move, as in policies/battery_following.py, its settled decision, and which scales are sure."""
    move, parts, settled, sure = open_move(cases), [], [], []
    is_going = reached = ~move.reached
    doubt, test = move.along.sum(), move.test
    for scale in diagram.scales:
        rule, own = FrozenRule(scale.diagram, scale.labels), cases.columns(scale.tests)
        own = ((own >= BLANK) & (rule.blanks != BLANK)).where(np.nan, own)
        step, _ = _steps(scale.diagram, rule, own, ~available.columns(scale.tests), tallies)
        is_over = step.test < 0
        test = (is_going & ~is_over).where(step.test.at_least(0).looked_up(scale.tests), test)
        parts.append((is_going & is_over).where(step.outcome, UNDECIDED))
        settled.append(tallies[-1].settled)
        sure.append(step.reached)
        reached &= ~is_going | is_over & (step.reached | step.outcome.equals(UNSCORED))
        doubt += is_going.where(is_over.where(1 - step.sdp, np.nan), 0.0)
        if diagram.combine is not None:
            decides = is_going & is_over & step.reached & step.outcome.equals(DECISIVE[diagram.combine])
            reached, doubt, is_over = reached | decides, decides.where(1 - step.sdp, doubt), is_over & ~decides
        is_going &= is_over
    outcome = _joined(diagram, beside(*parts))
    move = Move(outcome, (doubt > 1).where(0.0, 1 - doubt), reached & (outcome >= 0).any(), test, move.along)
    return move, _joined(diagram, beside(*settled)), beside(*sure)


def _joined(diagram: Diagram, parts: Tensor) -> Tensor:
    """A battery's decision, from the outcomes of its scales."""
    is_open = parts.equals(UNDECIDED).any()
    if diagram.combine is None:
        return is_open.where(UNDECIDED, parts)
    decisive = DECISIVE[diagram.combine]
    others = is_open.where(UNDECIDED, parts.equals(UNSCORED).any().where(UNSCORED, 1 - decisive))
    return parts.equals(decisive).any().where(decisive, others)

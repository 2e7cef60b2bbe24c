"""From a plan to a finite diagram. Equal continuations become one node, and no path is left without a decision.

Where the tree is not grown to its end, a rule with a running total goes on by a ladder. Ends that have had the same
tests share one, if enough made-up cases come there to fit it. The others take the common ladder, which starts from the
beginning and uses any answers that there are. Any other rule hands the case over, to the stages of
policies/rounds/tails.py.
"""

import math
from collections.abc import Iterator

import numpy as np

from unswayed.core.decider import IMPOSSIBLE, STOP
from unswayed.core.diagrams import (
    ALMOST_CERTAIN,
    HAND_OVER,
    Ask,
    Diagram,
    Ladder,
    Limits,
    Node,
    Stop,
    Total,
    reachable,
)
from unswayed.core.errors import InputError
from unswayed.core.objective import Objective
from unswayed.policies.freezing.growing import Branch, Tree, is_sure_enough
from unswayed.policies.freezing.ladders import LadderFitter, sampled_sdp, total_with_blanks
from unswayed.policies.freezing.pool import Pool, pool_of, questions_of
from unswayed.policies.planner import Planner

SHAPES = ("diagram", "ladder")
_POOL, _SMALL_POOL = 120_000, 20_000  # cases: for ladders, and otherwise
_TRUNK = 0.01  # the least share of a node that is grown, where ladders must do the rest
_NEARLY_WHOLE = 0.03  # the share of cases that a tree may leave to the common ladder
_LADDER_CASES = 300  # the fewest that a ladder is fitted to
_PRIOR_CASES = 20  # that the SDP of all thinly visited stops counts for, beside a rough stop's own cases
_FEWEST_NODES = 300  # however little the effort
_FEWEST_SLOW = 1000  # nodes, however slow the steps
_QUICK_FEATURES, _QUICK_BATCH = 12, 256
_SLOW_STEP, _LONE_STEP = 5, 10  # the nodes that a step counts for: one that samples, and one that is made alone


def freeze(planner: Planner, shape: str, max_nodes: int, effort: float = 1.0) -> Diagram:
    """The plan's diagram, in one of the `SHAPES`. With less `effort`, it rests on fewer made-up cases and nodes."""
    problem, objective, seed = planner.problem, planner.objective, planner.sampling.seed
    pool = pool_of(problem, int(_SMALL_POOL * effort), (seed, 7))
    is_strict = bool(objective.goal_for(np.arange(len(problem.outcomes))).max() > ALMOST_CERTAIN)
    total = total_with_blanks(problem, pool, is_strict)
    if total is None and shape == "ladder":
        raise InputError(
            "A ladder adds up points, and this rule is no sum. It takes a score, or two outcomes decided by a linear "
            "logistic model or by naive Bayes. Make a diagram, or a short form."
        )
    builder = _Builder(planner, total, pool if total is None else pool_of(problem, int(_POOL * effort), (seed, 7)))
    if shape == "ladder" and builder.common is not None:
        return builder.diagram(builder.common)
    tree, most = (
        Tree(planner.uncalibrated(), builder.pool, takes_ranges=total is not None),
        _affordable(planner, max_nodes),
    )
    most = max(int(most * effort), min(most, _FEWEST_NODES))
    least_share = 0.0 if builder.common is None or math.isfinite(objective.budget) else _TRUNK
    tree.grow(most, least_share)
    if least_share and not tree.is_rough:
        tree.grow(most)
        least_share = 0.0 if tree.share_left <= _NEARLY_WHOLE and not tree.is_rough else least_share
    return builder.diagram(builder.placed(tree.root, least_share))


def limits_of(objective: Objective) -> Limits:
    """What a plan with this objective is held to."""
    required, excluded = (tuple(np.flatnonzero(mask).tolist()) for mask in (objective.required, ~objective.allowed))
    return Limits(required, excluded, has_budget=objective.stop_at is None, within=objective.within)


def _affordable(planner: Planner, max_nodes: int) -> int:
    """The nodes to grow. Slow ones count for several, which bounds the time without a look at the clock."""
    tags = planner.problem.tags
    is_small_score = tags.is_learned and not tags.is_sampled and len(planner.columns) <= _QUICK_FEATURES
    if is_small_score or planner.batch >= _QUICK_BATCH:
        return max_nodes
    return max(max_nodes // (_SLOW_STEP if planner.batch > 1 else _LONE_STEP), min(max_nodes, _FEWEST_SLOW))


class _Builder:
    """Turns a grown tree into numbered nodes, of which no two are equal."""

    def __init__(self, planner: Planner, total: Total | None, pool: Pool) -> None:
        self._objective, self._total, self.pool = planner.objective, total, pool
        self._questions = questions = questions_of(planner.problem, planner.sampling.seed)
        self._count, self._calibration = len(planner.problem.outcomes), planner.calibration
        self._places: dict[tuple[type, Node], int] = {}
        self._ladders = None if total is None else LadderFitter(total, questions, planner.objective, pool, self._place)
        ladder = None if self._ladders is None else self._ladders.fitted(np.arange(len(pool.values)))
        self.common = None if ladder is None else self._place(ladder)

    def _place(self, node: Node) -> int:
        """The place of a node. A stop comes with the population's own SDP, which is calibrated here."""
        if isinstance(node, Stop) and node.sdp is not None and node.sdp < 1 and (curves := self._calibration()):
            node = node._replace(sdp=sampled_sdp(curves.sdps(np.array(node.sdp), np.array(node.outcome)).item()))
        return self._places.setdefault((type(node), node), len(self._places))

    def placed(self, root: Branch, least_share: float) -> int:
        """The place of the root, when nodes of less than `least_share` count as not grown."""
        branches = list(_walk(root, least_share))
        ends = [branch for branch in branches if not _is_grown(branch, least_share)]
        places = self._on_ladders([branch for branch in ends if branch.test != STOP or branch.is_rough])
        thin = np.eye(self._count)  # for each outcome, the full decisions at its thinly visited rough stops
        for branch in ends:
            if branch.is_rough and branch.test == STOP and len(branch.rows) < _PRIOR_CASES:
                thin[branch.outcome] += self.pool.counts(branch.rows, self._count)
        for branch in reversed(branches):
            if _is_grown(branch, least_share):
                then = [self._place(HAND_OVER) if one.outcome == IMPOSSIBLE else places[one] for one in branch.children]
                changes = [at for at in range(len(branch.cuts)) if then[at] != then[at + 1]]
                cuts, kept = tuple(branch.cuts[at] for at in changes), (then[0], *(then[at + 1] for at in changes))
                places[branch] = self._place(Ask(branch.test, cuts, kept, then[-1]))
            elif branch not in places:
                places[branch] = self._place(self._stop(branch, thin[branch.outcome] / thin[branch.outcome].sum()))
            if not _is_grown(branch, least_share) and places[branch] in (self.common, self._place(HAND_OVER)):
                due = np.flatnonzero(self._objective.due(branch.asked)).tolist()
                for test in reversed(due):  # Its bundle is read first.
                    places[branch] = self._place(Ask(test, (), (places[branch],), places[branch]))
        return places[root]

    def _on_ladders(self, ends: list[Branch]) -> dict[Branch, int]:
        """The ladder that takes each end on. The common one ignores what was spent, so it serves no budget."""
        if self._ladders is None or self.common is None:
            return {}
        alike: dict[bytes, list[Branch]] = {}
        for branch in ends:
            alike.setdefault(branch.asked.tobytes(), []).append(branch)
        places: dict[Branch, int] = {}
        for asked, branches in alike.items():
            rows = np.concatenate([branch.rows for branch in branches])
            known = np.flatnonzero(np.frombuffer(asked, bool)).tolist()
            if len(rows) >= _LADDER_CASES and (ladder := self._ladders.fitted(np.sort(rows), known)):
                places |= dict.fromkeys(branches, self._place(ladder))
            elif not math.isfinite(self._objective.budget):
                places |= dict.fromkeys(branches, self.common)
        return places

    def _stop(self, branch: Branch, prior: np.ndarray) -> Stop:
        """The end of a path that no ladder takes on. A rough one is judged by its cases, drawn toward the `prior`.

        Where it is not sure enough, only a budget or a test that cannot be had lets it give its likeliest outcome.
        """
        sdp, reached = branch.sdp, branch.reached and branch.test == STOP
        is_cut_short = branch.test == STOP and not branch.reached
        is_left = branch.test != STOP and self._total is None  # to the tail
        if branch.is_rough:
            counts = self.pool.counts(branch.rows, self._count)
            shares = (counts + _PRIOR_CASES * prior) / (len(branch.rows) + _PRIOR_CASES)
            sdp = shares[branch.outcome] = min(shares[branch.outcome], ALMOST_CERTAIN)
            reached &= is_sure_enough(self._objective, shares, branch.outcome)
        elif branch.is_probed:  # The rule may yet turn and turn back between two probes.
            sdp = ALMOST_CERTAIN
            reached &= bool(sdp >= self._objective.goal_for(np.array(branch.outcome)))
        if not (reached or is_cut_short or self._objective.stop_at is None) or is_left:
            return HAND_OVER
        is_certain = branch.is_certain and not (branch.is_rough or branch.is_probed)
        return Stop(branch.outcome, 1.0 if is_certain else None if math.isnan(sdp) else sampled_sdp(sdp), reached)

    def diagram(self, root: int) -> Diagram:
        """The diagram that starts at `root`, with only the nodes that a case can come to."""
        nodes, objective = [node for _, node in self._places], self._objective
        common = None if isinstance(nodes[root], Ladder) or math.isfinite(objective.budget) else self.common
        nodes.append(nodes[root])  # Cases start at the last node.
        is_used = reachable(nodes, [len(nodes) - 1, *([] if common is None else [common])])
        new = (np.cumsum(is_used) - 1).tolist()
        kept = tuple(_renumbered(node, new) for node, used in zip(nodes, is_used, strict=True) if used)
        return Diagram(
            self._questions, kept, self._total, None if common is None else new[common], limits_of(objective)
        )


def _is_grown(branch: Branch, least_share: float) -> bool:
    return bool(branch.children) and branch.share >= least_share


def _walk(root: Branch, least_share: float) -> Iterator[Branch]:
    """The nodes of the tree, parents first, without those that the model rules out."""
    pending = [root]
    while pending:
        yield (branch := pending.pop())
        if _is_grown(branch, least_share):
            pending += [child for child in branch.children if child.outcome != IMPOSSIBLE]


def _renumbered(node: Node, new: list[int]) -> Node:
    if isinstance(node, Ask):
        return node._replace(then=tuple(new[place] for place in node.then), blank=new[node.blank])
    if isinstance(node, Ladder):
        steps = tuple(tuple(band._replace(stop=new[band.stop]) for band in bands) for bands in node.bands)
        return node._replace(bands=steps)
    return node

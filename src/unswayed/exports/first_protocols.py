"""The migration of a protocol from version 1 of its file, whose stops could claim more than they knew."""

import math
from dataclasses import replace

from unswayed.core.diagrams import HAND_OVER, Ask, Diagram, Ladder, Limits, Node, Stop


def upgraded(diagram: Diagram) -> Diagram:
    """The diagram with its limits, which version 1 did not save, and without the stops that were guesses."""
    if diagram.total is None:
        nodes = (HAND_OVER if _is_guess(node) else node for node in diagram.nodes)
        return _without_last_ranges(replace(diagram, nodes=tuple(nodes)))
    diagram = _with_open_ends(replace(diagram, limits=_limits(diagram)))
    return replace(diagram, nodes=tuple(_careful(node, diagram) for node in diagram.nodes))


def _is_guess(node: Node) -> bool:
    return isinstance(node, Stop) and not node.reached


def _without_last_ranges(diagram: Diagram) -> Diagram:
    """The diagram without the stops that judged a case with every test by ranges, which the rule need not follow."""
    asked = [0] * len(diagram.nodes)  # the most tests that come before each node
    for place, node in reversed([*enumerate(diagram.nodes)]):
        for child in (*node.then, node.blank) if isinstance(node, Ask) else ():
            asked[child] = max(asked[child], asked[place] + 1)
    is_judged = [isinstance(node, Stop) and node.sdp != 1 for node in diagram.nodes]
    nodes: list[Node] = [HAND_OVER]
    for before, node in zip(asked, diagram.nodes, strict=True):
        if isinstance(node, Ask):
            is_last = before + 1 == len(diagram.questions.nodes)
            *then, blank = (0 if is_last and is_judged[place] else place + 1 for place in (*node.then, node.blank))
            node = node._replace(then=tuple(then), blank=blank)
        nodes.append(node)
    return replace(diagram, nodes=tuple(nodes))


def _limits(diagram: Diagram) -> Limits:
    """The limits that a diagram's shape shows.

    Only a budget left a diagram without a common ladder, or ended a ladder early with every total decided.
    """
    root, tests = diagram.nodes[-1], range(len(diagram.terms))
    ladder = root if diagram.common_ladder is None else diagram.nodes[diagram.common_ladder]
    if not isinstance(ladder, Ladder):
        return Limits(has_budget=isinstance(root, Ask))
    left_out = tuple(test for test in tests if test not in ladder.tests)
    if ladder is root and left_out and not any(_is_guess(diagram.nodes[band.stop]) for band in ladder.bands[-1]):
        return Limits(has_budget=True)
    return Limits(excluded=tuple(test for test in left_out if not diagram.terms[test].can_force))


def _with_open_ends(diagram: Diagram) -> Diagram:
    """The diagram with a plain sum's scale enforced, and each coefficient's column open-ended.

    The values that such a column had shown are no scale: it can take any, so no stop before it is certain.
    """
    assert diagram.total is not None
    questions, terms, opened = list(diagram.questions.nodes), list(diagram.terms), set()
    is_plain = {abs(slope) for term in terms for slope in term.slopes} <= {0, 1}
    for test, question in enumerate(questions):
        if question.is_scale and is_plain:
            questions[test] = replace(question, facts=replace(question.facts, scored_by="code", scale=question.choices))
        elif question.is_scale:
            questions[test] = replace(question, is_scale=False)
            terms[test] = terms[test]._replace(least=-math.inf, most=math.inf)
            opened.add(test)

    def is_certain(place: int) -> bool:
        return isinstance(node := diagram.nodes[place], Stop) and node.sdp == 1

    def doubted(node: Node) -> Node:
        if isinstance(node, Ladder):
            rungs = (
                tuple(band for band in bands if not is_certain(band.stop) or opened.isdisjoint(node.tests[rung + 1 :]))
                for rung, bands in enumerate(node.bands)
            )
            return node._replace(bands=tuple(rungs))
        if isinstance(node, Ask) and opened and (common := diagram.common_ladder) is not None:
            *then, blank = (common if is_certain(place) else place for place in (*node.then, node.blank))
            return node._replace(then=tuple(then), blank=blank)
        return node

    total, asked = diagram.total._replace(terms=tuple(terms)), replace(diagram.questions, nodes=tuple(questions))
    return replace(diagram, questions=asked, total=total, nodes=tuple(map(doubted, diagram.nodes)))


def _careful(node: Node, diagram: Diagram) -> Node:
    """The node as it is frozen today.

    Under a budget only a certain stop has reached its goal, and no ladder stops before its forcing tests.
    """
    if isinstance(node, Stop) and diagram.limits.has_budget:
        return node._replace(reached=node.sdp == 1)
    if isinstance(node, Ladder) and node is diagram.nodes[-1]:
        forcing = [rung + 1 for rung, test in enumerate(node.tests) if diagram.terms[test].can_force]
        return node._replace(least=max([node.least, *forcing]))
    return node

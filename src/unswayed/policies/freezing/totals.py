"""The running total of a rule that is a sum, with what each test adds where it cannot be had."""

import math

import numpy as np

from unswayed.core.diagrams import UNFORCED, Total
from unswayed.core.protocols import BLANK
from unswayed.engines.problem import Problem
from unswayed.policies.freezing.pool import Pool

_CASES = 10_000  # that a blank's points are estimated from
_RARE = 0.002  # of a measurement's points, at each end: what a blank is not expected to hold


def total_with_blanks(problem: Problem, pool: Pool, is_strict: bool) -> Total | None:
    """The problem's total, if any. If `is_strict`, a blank may hold any value, and not only a likely one."""
    if (total := problem.total(*pool)) is None or not total.terms:
        return None
    points, terms = total.points(pool.values[:_CASES])[0], []
    sums, last = total.intercept + points.sum(axis=1), len(total.cutoffs)
    takes_blank = problem.as_results(np.full((1, len(total.terms)), np.nan))[0] == BLANK
    for test, (term, question) in enumerate(zip(total.terms, problem.questions.nodes, strict=True)):
        if takes_blank[test]:
            terms.append(term._replace(least=term.guess, most=term.guess))
            continue
        (least, most), own = term.reach(question), points[:, test]
        if not (is_strict or math.isfinite(most - least)):
            least, most = np.quantile(own, [_RARE, 1 - _RARE]).tolist()
        forces = {*term.forces} - {UNFORCED}  # an outcome that it may have forced is as good as any total in its band
        least, most = -math.inf if forces - {last} else least, math.inf if forces - {0} else most
        guess = pull = 0.0  # on a network, a blank is no evidence
        if problem.tags.is_learned:
            others = sums - own
            pull = float(np.cov(own, others, bias=True)[0, 1] / others.var()) if others.var() > total.slack**2 else 0.0
            guess = float(own.mean() - pull * others.mean())
        terms.append(term._replace(least=least, most=most, guess=guess, pull=pull))
    return total._replace(terms=tuple(terms))

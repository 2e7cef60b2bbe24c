"""Fixed sets on the rows that their decision was learned from: what each changes, and one that those bear out."""

import math
import time
from dataclasses import replace

from unswayed.core.observed import Observed
from unswayed.core.percentages import ROUNDING
from unswayed.engines.candidates import TIED
from unswayed.evaluation.checking import Floors
from unswayed.evaluation.observing import observed_of, tried_set
from unswayed.evaluation.selection import Chooser, Selection

_MARGIN = 0.5  # standard errors of the number of changed cases, so that fewer rows ask for a surer set
_MOST_SEARCHES = 5  # after the first
_LEAST_CUT = 0.8  # of the loss that the model expects, from one search to the next


def with_observed(chooser: Chooser, best: Selection) -> Selection:
    """The selection with what it changed on past rows. Those say nothing of one case, which has evidence."""
    setting = chooser.setting
    if setting.past is None or chooser.engines.problem.evidence:
        return best
    return replace(
        best, observed=observed_of(setting, tried_set(setting, setting.subset(setting.problem, best.features)))
    )


def _excess(seen: Observed | None, floor: float | None, fewest: int) -> float:
    """How many times as many cases changed as a floor allows, with the margin; 0 if few enough, or under `fewest`."""
    if seen is None or not floor or seen.changed < fewest:
        return 0.0
    lost = seen.share.value * (1 + _MARGIN / math.sqrt(seen.changed))
    return lost / max(1 - floor, ROUNDING) if lost > 1 - floor else 0.0


def _excesses(seen: Observed | None, floors: Floors) -> list[float]:
    """The excess in all cases, and then in those of each outcome."""
    if seen is None or floors.by_paper:
        return []
    wanted = [floors.overall, *(max(floor or 0, floors.each) for floor in floors.among)]
    fewest = [1, *[2] * len(floors.among)]  # One case of a rare outcome shows nothing, and its floor has a margin.
    return [*map(_excess, [seen, *(seen.among or {}).values()], wanted, fewest)]


def borne_out(chooser: Chooser, floors: Floors) -> Selection:
    """A cheap set that the model expects to keep the floors, and that keeps them on past rows too.

    Where the rows show more changes, the model is asked for fewer, and the search is run again in the time left. The
    sets that this steps over are not tried: of many, one would pass by luck, and then break its promise.
    """
    aims, ends = floors, time.monotonic() + chooser.seconds
    first = best = with_observed(chooser, chooser.keeping(aims))
    for search in range(_MOST_SEARCHES):
        if not any(excesses := _excesses(best.observed, floors)) or not best.reached or best.stopped == "interrupt":
            break
        expected = [best.expected_sdp, *(best.among or {}).values()]
        overall, *among = (  # A model that is too sure stays so for a larger set, so each search asks for more.
            1 - (1 - (share or 0)) * min(excess ** -(1 + search / 2), _LEAST_CUT) if excess else aim
            for share, excess, aim in zip(expected, excesses, (aims.overall, *aims.among), strict=True)
        )
        aims = aims._replace(overall=overall, among=tuple(among))
        if chooser.time_limit is not None:
            chooser = replace(chooser, time_limit=max(ends - time.monotonic(), 0.0))
        best = with_observed(chooser, chooser.keeping(aims))
    if any(_excesses(best.observed, floors)):
        return replace(best, reached=False)
    if best is first:
        return best
    # Only the first search had the user's own floors. A later one proves nothing about them, and may miss its aim.
    gap = None if first.gap is None else max(best.cost - first.cost + first.gap, 0.0)
    reached = best.reached or chooser.promises(best, floors)
    return replace(best, reached=reached, gap=gap, optimal=gap is not None and gap <= TIED)

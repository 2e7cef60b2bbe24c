"""The lookahead's values on a coarse grid of log-odds. A layer holds them for one set of tests to come."""

import math
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.kernels import kernel, subkernel
from unswayed.networks.agreement.grid import BACK, Stencils, convolve
from unswayed.networks.plans.discrete import compiled_logistic, exact_sdps

CELLS = 256
# A layer's rows: Pr(ends negative | positive class), Pr(ends positive | negative class), 1 - SDP, and the loss to come.
_MISSED, _ALARM, RISK, LOSS = range(4)
_POSITIVE, _NEGATIVE = np.int64(0), np.int64(1)
_CLOSE = 4  # cells from a change between stopping and going on
_FEW_ATOMS = 2**11


class PlanInputs(NamedTuple):
    """The tests, as in `AtomLists` and `Costs`, and what a plan aims at.

    Under a budget the loss is the chance to disagree plus `cost_weight` times the cost. Otherwise that weight is 0, and
    the loss is the cost until the SDP meets its goal: the first of `goals` below the cut, and the second from it on.
    """

    starts: np.ndarray
    atoms: np.ndarray
    masses: np.ndarray  # [class, atom]
    own: np.ndarray
    groups: np.ndarray
    cut: float
    goals: tuple[float, float]
    cost_weight: float


class Layers(NamedTuple):
    """One case's grid, on which it lies at the cell `origin`. `values[turn]` is the layer before that turn's test."""

    values: np.ndarray
    log_odds: np.ndarray
    shares: np.ndarray  # Pr(positive)
    origin: int
    stencils: Stencils
    loss_by_class: np.ndarray  # space to work in


@kernel
def new_layers(model: PlanInputs, start: float, step: float, origin: int, turns: int) -> Layers:
    """The layers of one case, of which only the last, with no test to come, is filled."""
    values, log_odds, shares = np.empty((turns + 1, 4, CELLS)), np.empty(CELLS), np.empty(CELLS)
    for cell in range(CELLS):
        level = start + (cell - origin) * step
        log_odds[cell], shares[cell] = level, compiled_logistic(level)
        values[turns, _MISSED, cell], values[turns, _ALARM, cell] = level < model.cut, level >= model.cut
        values[turns, RISK, cell] = values[turns, LOSS, cell] = 0.0
    shifts = np.empty(len(model.atoms), np.int64)
    for atom in range(len(shifts)):
        shifts[atom] = np.rint(min(max(model.atoms[atom, 0] / step, -CELLS), CELLS))
    return Layers(values, log_odds, shares, origin, Stencils(model.starts, shifts, model.masses), np.zeros((2, CELLS)))


@subkernel
def fill_layer(model: PlanInputs, layers: Layers, turn: Any, test: int, price: float) -> None:
    """The layer before `test`, from the one after. At an infinite `price` the test only counts in the full decision.

    A case that leaves the grid is settled on that side, at no further loss. A goal ends no case before turn 2: the
    first test is taken as run, and `stop_after` decides on the second.
    """
    later, now, stencils, by_class = layers.values[turn + 1], layers.values[turn], layers.stencils, layers.loss_by_class
    missed, alarm, is_bought, weight = now[_MISSED], now[_ALARM], price < np.inf, model.cost_weight
    convolve(later[_MISSED], missed, stencils, test, _POSITIVE, BACK)
    convolve(later[_ALARM], alarm, stencils, test, _NEGATIVE, BACK)
    for atom in range(stencils.starts[test], stencils.starts[test + 1]):
        shift = stencils.shifts[atom]
        edge, mass = missed[:-shift] if shift < 0 else alarm[CELLS - shift :], model.masses[int(shift >= 0), atom]
        for cell in range(len(edge)):
            edge[cell] += mass
    for row in range(2 if is_bought else 0):
        convolve(later[LOSS], by_class[row], stencils, test, row, BACK)
    fee, (below, above) = price * (weight or 1.0), model.goals if turn > 1 else (np.inf, np.inf)
    for cell in range(CELLS):
        share = layers.shares[cell]
        ends_positive = share * (1 - missed[cell]) + (1 - share) * alarm[cell]
        is_positive = layers.log_odds[cell] >= model.cut
        now[RISK, cell] = risk = abs(is_positive - ends_positive)
        goal = above if is_positive else below
        going_on = fee + share * by_class[0, cell] + (1 - share) * by_class[1, cell]
        now[LOSS, cell] = min(risk, going_on) if weight else going_on if is_bought & (1 - risk < goal) else 0.0


@kernel
def stop_after(model: PlanInputs, layers: Layers, sequence: np.ndarray) -> None:
    """Clear the loss where a result of the first test ends the case. A whole test hangs on that, so a close call on
    the grid is settled by the exact SDP, if it is cheap."""
    layer, rest = layers.values[1], np.zeros((1, len(model.own)), np.bool_)
    for test in sequence[1:]:
        rest[0, test] = True
    for atom in range(model.starts[sequence[0]], model.starts[sequence[0] + 1]):
        cell = layers.origin + layers.stencils.shifts[atom]
        if not 0 <= cell < CELLS:
            continue
        log_odds = layers.log_odds[layers.origin] + model.atoms[atom, 0]
        goal = model.goals[1] if log_odds >= model.cut else model.goals[0]
        stops, is_close = 1 - layer[RISK, cell] >= goal, False
        for other in range(max(cell - _CLOSE, 0), min(cell + _CLOSE + 1, CELLS)):
            is_close |= (1 - layer[RISK, other] >= goal) != stops
        if is_close:
            sdp = exact_sdps(model.atoms, model.starts, np.full(1, log_odds), rest, model.cut, _FEW_ATOMS)[0]
            stops = stops if math.isnan(sdp) else sdp >= goal
        if stops:
            layer[LOSS, cell] = 0.0

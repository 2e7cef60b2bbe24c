"""The posterior of a probability: the delta method, network doubling, log-odds and sampling."""

from unswayed.networks.errorbars.draws import draw_networks
from unswayed.networks.errorbars.methods import METHODS, Posterior, error_bars, error_bars_of_cases

__all__ = ["METHODS", "Posterior", "draw_networks", "error_bars", "error_bars_of_cases"]

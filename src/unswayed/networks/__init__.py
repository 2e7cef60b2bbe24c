"""Bayesian networks: the model, its formats and learning, inference, and the engines for decisions on it."""

from unswayed.networks.graph import Network
from unswayed.networks.nodes import Discrete, Gaussian, Node

__all__ = ["Discrete", "Gaussian", "Network", "Node"]

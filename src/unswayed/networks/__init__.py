"""Immutable data: variables, tables and posterior counts."""

from unswayed.networks.graph import Network
from unswayed.networks.nodes import Discrete, Gaussian, Node

__all__ = ["Discrete", "Gaussian", "Network", "Node"]

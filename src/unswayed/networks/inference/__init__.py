"""Exact queries on any network: prune, find a path once, price it, and run it over a batch."""

from unswayed.networks.inference.circuits import has_closed_form
from unswayed.networks.inference.exact import marginal, posteriors, with_sample_size
from unswayed.networks.inference.paths import MEMORY_LIMIT
from unswayed.networks.inference.sampling import sample_cases

__all__ = ["MEMORY_LIMIT", "has_closed_form", "marginal", "posteriors", "sample_cases", "with_sample_size"]

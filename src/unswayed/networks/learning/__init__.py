"""Networks from tables of cases, and from published accuracies."""

from unswayed.networks.learning.accuracies import from_accuracies
from unswayed.networks.learning.fitting import fit, left_out

__all__ = ["fit", "from_accuracies", "left_out"]

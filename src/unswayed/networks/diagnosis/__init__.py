"""How likely each fault is, and how much each test would tell about it."""

from unswayed.networks.diagnosis.information import Target, information
from unswayed.networks.diagnosis.joints import marginals

__all__ = ["Target", "information", "marginals"]

"""What a decision and a plan both tell of their setting."""

from operator import attrgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that the command line can import this module for its help
    from unswayed.engines.setting import Setting


def _described(path: str) -> Any:
    return property(attrgetter(f"_setting.{path}"))


class Described:
    """The read-only attributes of a decision and of a plan."""

    _setting: "Setting"
    network: Any = property(lambda self: getattr(setting_of(self).problem, "network", None))
    target: str = _described("problem.truth_name")
    positive: tuple[str, ...] = _described("problem.positive_labels")
    threshold: float = _described("problem.decides_at")
    features: tuple[str, ...] = _described("features")
    outcomes: tuple[Any, ...] = _described("outcomes")


def setting_of(described: Described) -> "Setting":
    """The setting of a decision or a plan, for the package's own use."""
    return described._setting  # noqa: SLF001 (its own module)

"""The modules that pickles of the first release name, which lead to the classes of today."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODULES = {
    f"unswayed.{name}"
    for name in (
        *("answers", "decision", "errors", "queries", "results", "setting"),
        *("evaluation.scores", "network", "network.graph", "network.nodes"),
        *("planning", "planning.expectations", "plans", "plans.plan"),
        *("selection", "selection.costs", "selection.engines"),
    )
}


class Fields:
    """A stand-in for a private class of that release. The public class that held it takes its fields over."""

    def __new__(cls, *_: Any) -> "Fields":
        return super().__new__(cls)


def _class_called(name: str) -> Any:
    if name in ("Costs", "Expectations", "Sampling", "Setting"):
        return Fields
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(import_module("unswayed.networks" if name in ("Discrete", "Gaussian") else "unswayed"), name)


class _Importer:
    """Makes up each of those modules when a pickle asks for it."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _class_called


sys.meta_path.insert(0, _Importer())

"""A user's own classifier or function as a rule. It decides every real case, and its answers are checked."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed
from unswayed.core.schema import Cases, Schema
from unswayed.kept.arrays import packed
from unswayed.kept.rules.bands import Threshold, banded, in_words
from unswayed.kept.rules.boosters import native
from unswayed.kept.rules.layout import ColumnType, Layout
from unswayed.kept.rules.replica import Replica
from unswayed.kept.rules.rule import Verdicts
from unswayed.kept.rules.shortcuts import array_of

NO_OUTCOME = -1
_FEWEST_DRAWS = 32  # completions of a case, which stand in consecutive rows and share its known values
_SETTINGS = ("transform_output", "assume_finite", "enable_metadata_routing")  # of scikit-learn, that bear on `predict`


def called(function: Any, table: Any) -> np.ndarray:
    """What the rule gives, as an array with a row for each case and no gap."""
    import pandas as pd

    from unswayed.kept.rules.tripwires import Tripped

    count = table.shape[0]
    try:
        answer = np.asarray(function(table))
    except Tripped as error:
        raise InputError(
            f"The rule reads the column {str(error)!r} now, but did not on the cases that it was kept with. Keep it "
            "again, and name its columns in features."
        ) from None
    except Exception as error:
        raise InputError(f"The rule fails on {count:,} cases: {type(error).__name__}: {error}") from error
    if answer.shape[:1] != (count,):
        found = f"{len(answer):,}" if answer.ndim else f"a single {type(answer.item()).__name__}"
        raise InputError(f"The rule must give one answer for each case. For {count:,} cases it gave {found}.")
    if answer.dtype == object and not all(issubclass(kind, Hashable) for kind in {*map(type, answer.flat)}):
        raise InputError("The rule must give one outcome for each case, not a list or the like.")
    if (is_gap := pd.isna(answer)).any():
        gaps = is_gap.reshape(count, -1).any(axis=1).sum()
        raise InputError(f"The rule gives NaN or None for {gaps:,} of {count:,} cases. Each needs an outcome.")
    return answer


def labels_from(model: Any, table: Any) -> np.ndarray:
    """The outcome that a classifier or a function gives each row."""
    answer = called(getattr(model, "predict", model), table)
    if answer.size != table.shape[0]:
        raise InputError(f"The rule must give one outcome for each case, not an array of the shape {answer.shape}.")
    return answer.ravel()


def numbers_from(model: Any, table: Any) -> np.ndarray:
    """The number that a regressor or a function gives each row."""
    answers = labels_from(model, table)
    if hasattr(model, "classes_") or answers.dtype.kind not in "iuf":
        raise InputError(
            "A threshold needs a classifier with predict_proba, or a regressor or a function that gives numbers. This "
            f"rule gives outcomes, such as {listed(answers[:1])}."
        )
    return answers.astype(float)


def sklearn_settings() -> dict[str, Any]:
    """What this thread has changed of scikit-learn's configuration, which other threads and processes do not share."""
    config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else {}
    return {name: config[name] for name in _SETTINGS if config.get(name) not in (None, False, "default")}


@dataclass(frozen=True, eq=False)
class UserRule:
    """A user's classifier or function, which is called under the `settings` of scikit-learn that it was kept with.

    With a `threshold`, its `labels` are bands on the probability of the positive classes, and with `cutoffs` on the
    number that it predicts. With neither, or at its `own_threshold`, `predict` gives them. Where it
    `follows_probabilities`, taking the likeliest class, one call of `predict_proba` gives both. `order` has the columns
    there of each label, or under a threshold of the negative and the positive side.

    A `replica` answers in the model's place for drawn cases. A `shortcut` is the model, for one case as an array.
    """

    model: Any
    layout: Layout
    labels: tuple[Any, ...]
    order: tuple[tuple[int, ...], ...] | None = None
    threshold: Threshold | None = None
    follows_probabilities: bool = False
    own_threshold: float | None = None
    settings: Mapping[str, Any] = field(default_factory=sklearn_settings)
    cutoffs: tuple[float, ...] = ()
    replica: Replica | None = None
    shortcut: Any = None

    @property
    def reads(self) -> np.ndarray | None:
        if self.replica is None or self.replica.inputs is not None:
            return None
        return np.array([*self.replica.model.reads, *(at for at, _, _ in self._leading)], np.intp)

    def with_column(self, at: int, column: ColumnType) -> "UserRule":
        columns = self.layout.columns
        layout = replace(self.layout, columns=(*columns[:at], column, *columns[at + 1 :]))
        return replace(self, layout=layout, replica=None, shortcut=None)

    def record(self, schema: Schema, made_up: Callable[[], Cases]) -> dict[str, Any]:
        """How to call the rule and to recognise it. Only a pickle keeps the "model" itself."""
        probes = made_up()
        rule = {
            "kind": "own",
            "threshold": self.threshold,
            "cutoffs": self.cutoffs,
            "table": self.layout.kind,
            "columns": [asdict(column) for column in self.layout.columns],
            "unread": self.layout.unread,
            "exposed": schema.exposed,
            "own_threshold": self.own_threshold,
            "settings": dict(self.settings),
            "order": self.order,
            "follows_probabilities": self.follows_probabilities,
            "has_replica": self.replica is not None,
            "probes": packed(probes),
            "decisions": replace(self, replica=None).decide(probes).outcomes.tolist(),
        }
        return {"rule": rule, "model": native(self.model)}

    def description(self, target: str | None) -> str:
        kind, bands = "classifier", "" if self.threshold is None else f": {in_words(self.labels, self.threshold)}"
        if self.cutoffs:
            kind, bands = "regressor", f": {in_words(self.labels, self.cutoffs, 'an output')}"
        kind = f"{kind} ({type(native(self.model)).__name__})" if hasattr(self.model, "predict") else "function"
        return f"The decision is that of your {kind}{bands}."

    def decide(self, complete: Cases, *, is_real: bool = False) -> Verdicts:
        if not self._leading:
            return self._asked(complete, is_real)
        outcomes = np.full(len(complete), NO_OUTCOME)
        for at, code, outcome in self._leading:
            outcomes[complete[:, at] == code] = outcome
        if (is_open := outcomes == NO_OUTCOME).all():
            return self._asked(complete, is_real)._replace(past_cutoffs=None)  # which a stand-in would lack
        probabilities = None if self.order is None else self._typical_probabilities[outcomes]
        if is_open.any():
            outcomes[is_open], own, _ = self._asked(complete[is_open], is_real)
            if probabilities is not None:
                probabilities[is_open] = own
        return Verdicts(outcomes, probabilities)

    @cached_property
    def _leading(self) -> list[tuple[int, int, int]]:
        """The column, the code and the outcome of each stand-in that leads to one."""
        return [
            (at, code, outcome)
            for at, column in enumerate(self.layout.columns)
            for code, outcome in enumerate(column.stand_ins, len(column.levels or ()))
            if outcome != NO_OUTCOME
        ]

    @property
    def _typical_probabilities(self) -> np.ndarray:
        """For each outcome, the probabilities of a case that is only known to have it. An inner band has its middle."""
        if not isinstance(self.threshold, tuple):
            return np.eye(len(self.labels))
        positive = np.array([0.0, *np.convolve(self.threshold, [0.5, 0.5], "valid"), 1.0])
        return np.column_stack([1 - positive, positive])

    def configured(self) -> AbstractContextManager[Any]:
        """The context in which the model is called."""
        return import_module("sklearn").config_context(**self.settings) if self.settings else nullcontext()

    def _asked(self, complete: Cases, is_real: bool) -> Verdicts:
        some = complete if is_real else complete[::_FEWEST_DRAWS]
        with self.configured():
            if not is_real and self.replica is not None and self.replica.covers(some):
                return self._verdicts(self.replica, lambda: complete, None, is_real)
            if self.shortcut is not None and len(complete) == 1:
                return self.by_shortcut(complete)
            layout = self.layout.widened_for(some)
            return self._verdicts(self.model, lambda: layout.table(complete), self.own_threshold, is_real)

    def by_shortcut(self, complete: Cases) -> Verdicts:
        """What the model says of real cases when it gets them as an array."""
        return self._verdicts(self.shortcut, lambda: array_of(complete), self.own_threshold, True)

    def _verdicts(self, model: Any, table: Callable[[], Any], own_threshold: float | None, is_real: bool) -> Verdicts:
        """What the model or its replica says. Each call gets a new `table`, since a rule may change the one it gets."""
        probabilities = None
        if self.cutoffs:
            numbers = numbers_from(model, table())
            return Verdicts(np.searchsorted(self.cutoffs, numbers, side="right"), None, numbers[:, None] - self.cutoffs)
        if self.order is not None:
            answer = called(model.predict_proba, table()).astype(float, copy=False)
            if answer.shape[1:] != (sum(map(len, self.order)),):
                raise InputError(f"predict_proba must give a column for each class, not the shape {answer.shape}.")
            probabilities = np.array([sum(answer[:, column] for column in columns) for columns in self.order]).T
            if self.threshold is not None and self.threshold != own_threshold:
                return Verdicts(banded(probabilities[:, 1], self.threshold), probabilities)
            if self.follows_probabilities and not is_real:
                return Verdicts(probabilities.argmax(axis=1), probabilities)
        labels = labels_from(model, table())
        codes = codes_of(labels, self.labels)
        if is_real and (codes == len(self.labels)).any():
            raise InputError(
                f"The rule gives {listed(labels[codes == len(self.labels)][:1])}, but on the cases that it was kept "
                f"with it gave only {listed(self.labels)}. Keep it with cases that show every outcome."
            )
        return Verdicts(codes, probabilities)


def codes_of(answers: np.ndarray, labels: Sequence[Any]) -> np.ndarray:
    """Each answer's place among the labels. One that is none of them gets the code after the last."""
    import pandas as pd

    if answers.dtype.kind == "U":  # pandas would first make an object of each text
        is_each = [answers == label if isinstance(label, str) else np.zeros(len(answers), bool) for label in labels]
        return np.select(is_each, range(len(labels)), len(labels))
    places, distinct = pd.factorize(answers)
    return np.array([labels.index(answer) if answer in labels else len(labels) for answer in distinct.tolist()])[places]

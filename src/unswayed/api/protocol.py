"""`Protocol`: a frozen plan. Nothing here imports a model or compiles anything."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from unswayed.api.serving import Run, Standing, by_partition, joined, labelled
from unswayed.core.costs import tidy
from unswayed.core.diagrams import Ask, Frozen, Ladder
from unswayed.core.errors import InputError, listed, located, public, warn
from unswayed.core.files import write_atomically
from unswayed.core.names import matching
from unswayed.core.protocols import POSITIVE, STOP
from unswayed.core.results import Bounded, plain
from unswayed.engines.following import UNDECIDED, Ends, follow
from unswayed.engines.replay import distinct
from unswayed.io.saved import protocols as saved
from unswayed.io.saved.documents import checked_path, format_of, read_document
from unswayed.tables import as_frame, encode_cases
from unswayed.tables.cases import match_columns
from unswayed.tables.roles import several
from unswayed.validation.checking import Check, check_in

Path = str | os.PathLike[str]


def frozen_of(protocol: "Protocol") -> Frozen:
    """For the package's own use, as are the other functions here but `load_protocol`."""
    return vars(protocol)["_frozen"]


def _of_frozen(name: str) -> Any:
    return property(lambda protocol: getattr(frozen_of(protocol), name))


@public
class Protocol:
    """A plan with every move written down, so that no upgrade changes it. From `Plan.protocol` or `load_protocol`.

    `expected_cost`, `expected_sdp` and `share_reached` are its own, under the model that it came from.

    >>> import unswayed as us
    >>> answers = {"sleep": [0, 1, 3, 3, 0, 2] * 10, "mood": [0, 0, 3, 2, 1, 2] * 10}
    >>> protocol = us.keep(us.Score(["sleep", "mood"], cutoffs=[4]), answers).plan(stop_at=1).protocol()
    >>> protocol.run({"sleep": 3, "mood": 2}.get).decision
    '>=4'
    """

    _frozen: Frozen
    outcomes: tuple[Any, ...] = _of_frozen("outcomes")
    positive: tuple[Any, ...] | None = _of_frozen("positive")
    expected_cost: Bounded = _of_frozen("expected_cost")
    expected_sdp: Bounded = _of_frozen("expected_sdp")
    share_reached: Bounded = _of_frozen("share_reached")

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self._frozen.diagram.questions.variables)

    @property
    def target(self) -> str | None:
        """The column of true outcomes, if the decision has one."""
        return None if self._frozen.truth is None else self._frozen.truth.name

    @property
    def held_out(self) -> Check | None:
        """Its check on held-out rows, or None if it was given none."""
        return None if self._frozen.held_out is None else check_in(self._frozen.held_out, self.outcomes)

    @property
    def shape(self) -> str:
        """Either "ladder", which can be printed as a sheet, or "diagram"."""
        return "ladder" if isinstance(self._frozen.diagram.nodes[-1], Ladder) else "diagram"

    @cached_property
    def fingerprint(self) -> str:
        """Ten characters that change with anything that is asked or decided. The page and the sheet show them."""
        return saved.fingerprint_of(saved.content_of(self._frozen))

    def __repr__(self) -> str:
        figures = f"expected_cost={self.expected_cost:.4g}, expected_sdp={self.expected_sdp:.4g}"
        return f"Protocol({self.shape} {self.fingerprint}, {figures})"

    def __getstate__(self) -> dict[str, Any]:
        return saved.record_of(self._frozen)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._frozen = saved.frozen_in(state)

    def to_dict(self) -> dict[str, Any]:
        """What it decides and promises, as values that JSON can hold."""
        names = ["fingerprint", "shape", "features", "outcomes", "target", "positive"]
        names += ["expected_cost", "expected_sdp", "share_reached", "held_out"]
        return {name: plain(getattr(self, name)) for name in names}

    def next(self, evidence: Mapping[Any, Any] | None = None, *, unavailable: Iterable[Any] = ()) -> str | None:
        """The test to run next, or None to stop. A result that it would not ask for is used only if it forces."""
        return standing_in(self, evidence, unavailable).next_test

    def run(self, fetch: Callable[[str], Any], evidence: Mapping[Any, Any] | None = None) -> Run:
        """Take one case to its stop. ``fetch(feature)`` is called once for each test that it needs; None is
        unavailable."""
        if not callable(fetch):
            raise InputError(f"run takes a function from a feature's name to its value, not a {type(fetch).__name__}.")
        questions, costs = self._frozen.diagram.questions, self._frozen.costs
        codes, tests, closed = questions.encode(evidence), list[int](), list[int]()
        known = {} if evidence is None else dict(evidence)
        paid = costs.after(codes)
        while (test := int((ends := _standing(self._frozen, codes, closed)).test[0])) != STOP:
            value = fetch(name := self.features[test])
            known = {key: old for key, old in known.items() if matching(key, self.features) != name}
            if math.isnan(code := questions.nodes[test].code(value)):
                closed.append(test)
            else:
                codes[test], known[name], tests = code, value, [*tests, test]
        sdp = None if math.isnan(ends.sdp[0]) else float(ends.sdp[0])
        names = tuple(self.features[test] for test in tests)
        return Run(self.outcomes[ends.outcome[0]], sdp, names, paid.total(tests), known, bool(ends.reached[0]))

    def apply(self, frame: Any) -> Any:
        """Replay past cases: each row reveals only the tests that are asked for, and a blank is unavailable.

        Returns a pandas frame with the rows' index and the columns `decision` (as `Plan.apply` gives it), `sdp`,
        `tests` (a tuple, in the order run), `cost` and `reached`, which is False where the case is unsettled.
        """
        return by_partition(self.apply, frame, self._replayed)

    def predict(self, frame: Any) -> Any:
        """Advise on open cases: a blank is a test not yet run.

        Returns the table with the further columns `decision` and `sdp` (blank until the case stops), `next_test` (a
        feature or "stop"), `cost` (so far) and `reached`.
        """
        return by_partition(self.predict, frame, lambda table: joined(table, advice_of(self, table)))

    def _replayed(self, table: Any) -> Any:
        values, names = _values(self._frozen, frame := as_frame(table), "unavailable"), self.features
        ends = follow(self._frozen.diagram, values)
        turns = ends.turns * np.isfinite(values)
        firsts, kinds = distinct(turns)
        paths = np.empty(len(firsts), object)
        for kind, row in enumerate(turns[firsts]):
            paths[kind] = tuple(names[test] for test in np.argsort(row)[np.count_nonzero(row == 0) :])
        return _frame(self._frozen, frame, ends, turns > 0, {"tests": paths[kinds]})

    def save(self, path: Path) -> None:
        """Write it as one .json file, for `load_protocol`. It is replaced whole or not at all."""
        write_atomically(_destination(path, "saved protocol", ".json"), saved.text_of(self._frozen))

    def to_html(self, path: Path, *, wording: Any = None, title: str | None = None) -> None:
        """Write one page that asks the questions and gives the result. It works offline, and sends and stores nothing.

        `wording` is a table of feature, answer, text and perhaps unit, with the words for questions and outcomes.
        """
        from unswayed.io.pages.screener import screener

        write_atomically(_destination(path, "page", ".html", ".htm"), screener(self._frozen, wording, title))

    def to_sheet(self, path: Path, *, wording: Any = None, title: str | None = None) -> None:
        """Write a ladder as an HTML page to print and fill in. The arguments are those of `to_html`."""
        from unswayed.io.pages.sheet import sheet

        write_atomically(_destination(path, "sheet", ".html", ".htm"), sheet(self._frozen, wording, title))


def load_protocol(path: Path) -> Protocol:
    """The protocol that `Protocol.save` wrote."""
    document = read_document(source := checked_path(path, "protocol"), "protocol")
    with located(source):
        return protocol_of(saved.frozen_in(document))


def protocol_of(frozen: Frozen) -> Protocol:
    protocol = Protocol()
    vars(protocol).update(_frozen=frozen)
    return protocol


def is_protocol_file(path: str) -> bool:
    """Whether the file says that it holds a protocol. Why a file cannot be read is left to whoever reads it next."""
    try:
        is_json = path.lower().endswith(".json")
        return is_json and format_of(read_document(checked_path(path, "protocol"), "protocol")) == saved.FORMAT
    except InputError:
        return False


def standing_in(protocol: Protocol, evidence: Mapping[Any, Any] | None, unavailable: Any) -> Standing:
    frozen, questions = frozen_of(protocol), frozen_of(protocol).diagram.questions
    names = several(unavailable)
    ends = _standing(frozen, codes := questions.encode(evidence), [questions.index(name) for name in names])
    has_stopped = ends.test[0] == STOP
    return Standing(
        evidence={} if evidence is None else dict(evidence),
        unavailable=tuple(map(str, names)),
        is_positive=bool(ends.outcome[0] == POSITIVE) if has_stopped and len(frozen.outcomes) == 2 else None,
        probability=None,
        interval=None,
        sdp=None if math.isnan(ends.sdp[0]) else float(ends.sdp[0]),
        cost=frozen.costs.total(codes),
        next_test=None if has_stopped else questions.nodes[ends.test[0]].name,
        reached=bool(ends.reached[0]),
        decision=frozen.outcomes[ends.outcome[0]] if has_stopped else None,
    )


def advice_of(protocol: Protocol, table: Any) -> Any:
    """The columns that `Protocol.predict` adds."""
    frozen, frame, stop = frozen_of(protocol), as_frame(table), "stop"
    values = _values(frozen, frame, "not yet run")
    ends = follow(frozen.diagram, values, np.isnan(values))
    while stop in protocol.features:
        stop = f"({stop})"
    tests = np.array([*protocol.features, stop], object)[ends.test]
    return _frame(frozen, frame, ends, ~np.isnan(values), {"next_test": tests})


def _standing(frozen: Frozen, codes: Mapping[int, float], closed: list[int]) -> Ends:
    values = np.full((1, len(frozen.diagram.questions.nodes)), np.nan)
    values[0, list(codes)] = list(codes.values())
    waiting = np.isnan(values)
    waiting[0, closed] = False
    return follow(frozen.diagram, values, waiting)


def _values(frozen: Frozen, frame: Any, absent_are: str) -> np.ndarray:
    questions, nodes = frozen.diagram.questions, frozen.diagram.nodes
    names, columns = list(questions.variables), match_columns(questions, frame.columns)
    if names and not columns:
        raise InputError(f"The table has no column for any test ({listed(names)}). It has {listed(frame.columns)}.")
    asked = {node.test for node in nodes if isinstance(node, Ask)}
    asked |= {test for node in nodes if isinstance(node, Ladder) for test in node.tests}
    if absent := [names[test] for test in sorted(asked) if names[test] not in columns]:
        warn(f"The table has no column for {listed(absent)}. These tests count as {absent_are}.")
    return encode_cases(questions, frame)


def _frame(frozen: Frozen, frame: Any, ends: Ends, seen: np.ndarray, tests: dict[str, Any]) -> Any:
    import pandas as pd

    decisions, is_open = labelled(frozen.outcomes, ends.outcome), ends.outcome == UNDECIDED
    if frozen.says_true:
        is_true = ends.outcome == POSITIVE
        decisions = pd.arrays.BooleanArray(is_true, is_open) if is_open.any() else is_true
    amounts, kinds = np.unique(frozen.costs.spent(seen), return_inverse=True)
    costs = np.array([tidy(amount) for amount in amounts])[kinds]
    columns = {"decision": decisions, "sdp": ends.sdp, **tests, "cost": costs, "reached": ends.reached}
    return pd.DataFrame(columns, index=frame.index)


def _destination(path: object, noun: str, *endings: str) -> str:
    """No table can then be overwritten by mistake."""
    if not (destination := checked_path(path, noun)).lower().endswith(endings):
        raise InputError(f"Cannot write {destination}: the name of a {noun} ends in {endings[0]!r}.")
    return destination

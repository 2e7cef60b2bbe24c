"""`Protocol`: a frozen plan. Nothing here imports a model or compiles anything."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from unswayed.core.decider import STOP, UNDECIDED, Steps, TruthColumn
from unswayed.core.diagrams import UNFORCED, Diagram, Frozen
from unswayed.core.documents import has_format, read_document
from unswayed.core.errors import InputError, checked_number, located, public
from unswayed.core.files import checked_destination, checked_path, write_atomically
from unswayed.core.observed import Observed
from unswayed.core.percentages import by_outcome
from unswayed.core.promises import Promise
from unswayed.core.results import Bounded, plain
from unswayed.core.spelling import as_typed
from unswayed.core.words import joined
from unswayed.engines.problem import Problem
from unswayed.evaluation import shifts
from unswayed.evaluation.audits import promise_of
from unswayed.evaluation.checking import Check, check_in
from unswayed.exports import protocols as saved
from unswayed.policies.battery_following import follower_of
from unswayed.policies.following import FollowerWithRule
from unswayed.policies.protocol_checks import check_rule, warn_of_lost_outcomes
from unswayed.policies.runner import Runner
from unswayed.policies.serving import Background, Served
from unswayed.tables.packed import library

Path = str | os.PathLike[str]


def frozen_of(protocol: "Protocol") -> Frozen:
    """All that a protocol holds, for the package's own use."""
    return vars(protocol)["_frozen"]


def _of_frozen(name: str) -> Any:
    return property(lambda protocol: getattr(frozen_of(protocol), name))


class _ProtocolRunner(Runner):
    """The runner of a protocol, which says nothing of a case until it stops."""

    def shown(self, steps: Steps) -> Steps:
        goes_on = steps.test != STOP
        steps.outcome[goes_on], steps.sdp[goes_on], steps.reached[goes_on] = UNDECIDED, np.nan, False
        return steps


@public
class Protocol(Served):
    """A plan with every move written down, which runs without its model. From `Plan.protocol` or `load_protocol`.

    `observed` is what it changed on past rows that had no part in it, if it was made from rows.
    `expected_cost`, `expected_sdp`, `among` and `share_reached` are its own, under the model that it came from. A case
    that it hands over gets the rule's own decision, and so counts as agreeing, but not as reached.

    >>> import unswayed as us
    >>> answers = {"sleep": [0, 1, 3, 3, 0, 2] * 10, "mood": [0, 0, 3, 2, 1, 2] * 10}
    >>> protocol = us.keep(us.Score(["sleep", "mood"], cutoffs=[4]), answers).plan(stop_at=1).protocol()
    >>> protocol.run({"sleep": 3, "mood": 2}.get).decision
    '>=4'
    """

    _frozen: Frozen
    _rule: Any = None
    outcomes: tuple[Any, ...] = _of_frozen("outcomes")
    positive: tuple[Any, ...] | None = _of_frozen("positive")
    expected_cost: Bounded = _of_frozen("expected_cost")
    expected_sdp: Bounded = _of_frozen("expected_sdp")
    share_reached: Bounded = _of_frozen("share_reached")
    observed: Observed | None = _of_frozen("observed")

    @cached_property
    def _runner(self) -> Runner:
        policy = follower_of(diagram := self._frozen.diagram, self.outcomes, self._frozen.costs)
        if self._rule is not None:
            policy = FollowerWithRule(policy, _problem_of(self._rule, self._frozen), bool(diagram.stages))
        return _ProtocolRunner(policy, self.target, self._frozen.as_booleans)

    def _background(self, frame: Any, values: np.ndarray) -> Background:
        frozen, total = self._frozen, self._frozen.diagram.total
        notes = [*shifts.against_profiles(frozen.diagram.questions.nodes, values, frozen.profiles)]
        if self._rule is None and total is None and not frozen.diagram.scales:
            how = as_typed("load_protocol(path, rule=plan)", "--rule", "plan.json")
            notes.append(f"The protocol does not hold its rule, so there is no agreement. Give it its plan: {how}.")
        elif self._rule is None and total is not None and not total.is_exact:
            notes.append("Agreement is with the protocol's own sum of points, which only comes near the full rule.")
        truth = None if frozen.truth is None else TruthColumn(frozen.truth, frozen.right)
        rule = f"It decides {joined(map(str, self.outcomes), 'or')}"
        if frozen.diagram.scales and not frozen.diagram.combine:
            rule = f"It scores {joined(scale.name for scale in frozen.diagram.scales)}"
        elif total is not None:
            rule += f", by a total of points that is cut at {joined(f'{cutoff:.4g}' for cutoff in total.cutoffs)}"
        if forcing := _forcing_tests(frozen.diagram):
            rule += f". An answer to {joined(forcing, 'or')} can decide by itself, whatever the total"
        return Background(f"The protocol {self.fingerprint}, over {len(self.features)} tests. {rule}.", truth, notes)

    @property
    def _usual_blanks(self) -> list[float | None]:
        return [profile.blanks for profile in self._frozen.profiles]

    @property
    def _promise(self) -> Promise:
        return self._frozen.promise or promise_of(None, self.held_out, len(self.outcomes), lambda: self.expected_sdp)

    @property
    def _fingerprint(self) -> str:
        return self.fingerprint

    @property
    def among(self) -> dict[Any, Bounded | None]:
        """`expected_sdp` among the cases of each full decision, or None where that is not known."""
        return dict(zip(self.outcomes, self._frozen.among, strict=True))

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
        return "ladder" if self._frozen.diagram.is_ladder else "diagram"

    @cached_property
    def fingerprint(self) -> str:
        """Ten characters that change with anything that is asked or decided. The page and the sheet show them."""
        return saved.record_of(self._frozen)["fingerprint"]

    def __repr__(self) -> str:
        figures = f"expected_cost={self.expected_cost:.4g}, expected_sdp={self.expected_sdp:.4g}"
        figures = figures if self.observed is None else f"observed={self.observed!r}, {figures}"
        return f"Protocol({self.shape} {self.fingerprint}, {figures}, among={by_outcome(self.among)})"

    def __getstate__(self) -> dict[str, Any]:
        return saved.record_of(self._frozen) | ({} if self._rule is None else {"rule": self._rule})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._rule = state.pop("rule", None)
        self._frozen = saved.frozen_in(state)
        warn_of_lost_outcomes(self._frozen)

    def to_dict(self) -> dict[str, Any]:
        """What it decides and promises, as values that JSON can hold."""
        names = ["fingerprint", "shape", "features", "outcomes", "target", "positive"]
        names += ["observed", "expected_cost", "expected_sdp", "among", "share_reached", "held_out"]
        return {name: plain(getattr(self, name)) for name in names}

    def save(self, path: Path) -> None:
        """Write it as one .json file, for `load_protocol`. It is replaced whole or not at all."""
        write_atomically(checked_destination(path, "saved protocol", (".json",)), saved.text_of(self._frozen))

    def to_html(self, path: Path, *, wording: Any = None, title: str | None = None) -> None:
        """Write one page that asks the questions and gives the result. It works offline, and sends and stores nothing.

        `wording` is a table of feature, answer, text and perhaps unit, with the words for questions and outcomes.
        """
        from unswayed.exports.pages.screener import screener

        write_atomically(checked_destination(path, "page"), screener(self._frozen, wording, title))

    def to_sheet(self, path: Path, *, wording: Any = None, title: str | None = None) -> None:
        """Write a ladder as an HTML page to print and fill in. The arguments are those of `to_html`."""
        from unswayed.exports.pages.sheet import sheet

        write_atomically(checked_destination(path, "sheet"), sheet(self._frozen, wording, title))

    def to_xlsform(self, path: Path, *, wording: Any = None, title: str | None = None, audit: float = 0.0) -> None:
        """Write a score or a battery as an XLSForm (.xlsx), for ODK and KoboToolbox. `validate` reads its export.

        The share `audit` of cases, drawn at random, is asked everything. The other arguments are those of `to_html`.
        """
        from unswayed.exports.forms.xlsform import xlsform

        destination = checked_destination(path, "form for ODK", (".xlsx",))
        write_atomically(destination, xlsform(self._form(wording, title, audit), destination))

    def to_fhir(self, path: Path, *, wording: Any = None, title: str | None = None, audit: float = 0.0) -> None:
        """Write a FHIR R4 Questionnaire (.json) with SDC expressions. The arguments are those of `to_xlsform`."""
        from unswayed.exports.forms.fhir import questionnaire

        destination = checked_destination(path, "FHIR Questionnaire", (".json",))
        write_atomically(destination, questionnaire(self._form(wording, title, audit)))

    def to_redcap(self, path: Path, *, wording: Any = None, title: str | None = None, audit: float = 0.0) -> None:
        """Write a ladder as a REDCap data dictionary (.csv). The arguments are those of `to_xlsform`."""
        from unswayed.exports.forms.redcap import check_shape, data_dictionary

        destination = checked_destination(path, "REDCap data dictionary", (".csv",))
        check_shape(self._frozen.diagram)
        write_atomically(destination, data_dictionary(self._form(wording, title, audit)))

    def _form(self, wording: Any, title: Any, audit: Any) -> Any:
        from unswayed.exports.forms.form import form_of

        return form_of(self._frozen, wording, title, checked_number("audit", audit, 0, 1))

    def to_onnx(self, path: Path) -> None:
        """Write one ONNX graph, from a case's known values to its decision and what to order next, for any runtime."""
        library("onnx", destination := checked_destination(path, "graph", (".onnx",)))
        from unswayed.exports.onnx.protocol import onnx_of

        write_atomically(destination, onnx_of(self._frozen))

    def to_wording(self, path: Path, *, wording: Any = None) -> None:
        """Write a new table of wording to fill in: every question, answer, outcome and phrase, beside its English.

        It starts from the texts that a `wording` already has.
        """
        from unswayed.exports.pages.translation import write_template

        write_template(self._frozen, wording, checked_destination(path, "table of wording", (".csv", ".xlsx")))


def _forcing_tests(diagram: Diagram) -> list[str]:
    """The tests with an answer that forces an outcome, in the diagram or in any of its scales."""
    names = [name for scale in diagram.scales for name in _forcing_tests(scale.diagram)]
    terms = zip(diagram.questions.nodes, diagram.total.terms, strict=True) if diagram.total else ()
    return [*dict.fromkeys(names + [question.name for question, term in terms if max(term.forces) != UNFORCED])]


def load_protocol(path: Path, *, rule: Any = None) -> Protocol:
    """The protocol that `Protocol.save` wrote.

    With a `rule`, the `Plan` or `Decision` that it was frozen from, a case that it hands over gets the rule's decision.
    """
    document = read_document(source := checked_path(path, "protocol"), "protocol")
    with located(source):
        frozen = saved.frozen_in(document)
    if rule is not None:
        check_rule(frozen, _problem_of(rule, frozen))
    warn_of_lost_outcomes(frozen)
    return protocol_of(frozen, rule)


def _problem_of(rule: Any, frozen: Frozen) -> Problem:
    """The problem of a plan or a decision, which must have the protocol's tests and outcomes."""
    from unswayed.api.described import Described, setting_of

    if not isinstance(rule, Described):
        raise InputError(
            "A protocol knows neither your model's threshold nor the types of its columns, so its rule is the plan or "
            "the decision that it was frozen from: load_plan(path, rule=model), or keep(model, cases, ...)."
        )
    own, given = (
        [(test.name, test.states, test.cutoffs) for test in questions.nodes]
        for questions in (frozen.diagram.questions, setting_of(rule).problem.questions)
    )
    if own != given or frozen.outcomes != tuple(rule.outcomes):
        raise InputError("The protocol was not frozen from this rule: their tests, answers or outcomes differ.")
    return setting_of(rule).problem


def protocol_of(frozen: Frozen, rule: Any = None) -> Protocol:
    """The protocol that holds this."""
    protocol = Protocol()
    vars(protocol).update(_frozen=frozen, _rule=rule)
    return protocol


def is_protocol_file(path: str) -> bool:
    """Whether the file says that it holds a protocol. Why a file cannot be read is left to whoever reads it next."""
    return has_format(path, saved.FORMAT)

"""`unswayed interview`."""

import io
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unswayed.cli.export import saved_protocol
from unswayed.cli.groups import option
from unswayed.cli.options import Evidence, Json, evidence_of
from unswayed.cli.parsing import items, pairs
from unswayed.cli.plan import USUAL_STOP_AT, Planning, goal_of
from unswayed.cli.terminal import say, say_json, tell
from unswayed.core.errors import InputError
from unswayed.core.percentages import percent
from unswayed.core.words import amount, joined
from unswayed.report import wording
from unswayed.report.wording import printable, share, span

if TYPE_CHECKING:
    from unswayed.api.plan import Plan
    from unswayed.api.protocol import Protocol
    from unswayed.core.schema import Schema
    from unswayed.policies.runner import Standing

_COMMANDS = ("unavailable", "undo", "quit")
_INTERRUPTED = 130


def run(
    *,
    planning: Planning,
    evidence: Evidence = None,
    unavailable: Annotated[list[str] | None, option(metavar="NAMES", help="Tests that this case cannot have.")] = None,
    as_json: Json = False,
) -> None:
    """Go through one case, a test at a time, until it may stop.

    Answer with a result, "unavailable", "undo" or "quit". MODEL may also be a saved plan or protocol. Without one,
    --stop-at is 0.95 unless a --budget is given.
    """
    interview: _Interview
    if (protocol := saved_protocol(planning)) is not None:
        interview = _OfProtocol(protocol, evidence, unavailable, as_json)
    else:
        interview = _OfPlan(planning.plan(USUAL_STOP_AT), evidence, unavailable, as_json)
    try:
        interview.hold()
    except KeyboardInterrupt:
        interview.say("")
        interview.close()
        raise typer.Exit(_INTERRUPTED) from None
    interview.close()


class _Interview(ABC):
    """`_history` holds where the case stood at the start and after each answer, so undoing drops the last."""

    _goal: str
    _schema: "Schema"
    _scales: dict[str, Sequence[float] | None]
    _standing: Callable[..., "Standing"]

    def __init__(self, evidence: dict[str, Any], unavailable: list[str], as_json: bool) -> None:
        self._as_json = as_json
        self.say: Callable[..., None] = tell if as_json else say
        self._history = [self._standing(evidence, unavailable)]

    @abstractmethod
    def _status(self, now: "Standing") -> str: ...

    @abstractmethod
    def _verdict(self, now: "Standing") -> str: ...

    @abstractmethod
    def _cut_short(self, now: "Standing") -> str: ...

    def hold(self) -> None:
        """Until the case stops, the user quits or the input ends."""
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")
        self.say(self._goal, 'Answer with a result, "unavailable", "undo" or "quit".')
        shown = None
        while True:
            if (now := self._history[-1]) is not shown:
                self.say("", self._status(now), *([] if now.next_test else [self._verdict(now)]))
            shown = now
            if now.next_test is None and len(self._history) == 1:
                return
            answer = self._ask(self._prompt(now.next_test))
            if answer is None or not self._take(answer, now):
                return

    def close(self) -> None:
        now = self._history[-1]
        if now.next_test is not None:
            self.say(self._cut_short(now))
        if self._as_json:
            say_json(now)

    def _ask(self, prompt: str) -> str | None:
        stream = sys.stderr if self._as_json else sys.stdout
        print(printable(prompt), end="", file=stream, flush=True)
        line = "" if sys.stdin is None else sys.stdin.readline()
        if not (line.endswith("\n") and sys.stdin.isatty()):  # no terminal has echoed the answer and ended the line
            print("" if not line or sys.stdin.isatty() else printable(line.strip()), file=stream)
        return line.strip().removeprefix("\ufeff") if line else None

    def _prompt(self, test: str | None) -> str:
        if test is None:
            return 'Press Enter to finish, or type "undo": '
        node = self._variable(test)
        answers = not node.states and self._scales.get(test)
        choices = (
            [f"{answer:g}" for answer in answers] if answers else [*(["a number"] * node.is_numeric), *node.states]
        )
        return f"{test} ({joined(choices, 'or')})? "

    def _variable(self, test: str | None) -> Any:
        return None if test is None else self._schema.nodes[self._schema.index(test)]

    def _take(self, answer: str, now: "Standing") -> bool:
        """Whether to go on. A state that is spelled like a command is that state; "/undo" is always the command."""
        node = self._variable(test := now.next_test)
        is_state = node is not None and answer.casefold() in (state.casefold() for state in node.states)
        command = None if is_state else answer.casefold().removeprefix("/")
        if command == "undo":
            if len(self._history) > 1:
                self._history.pop()
            else:
                self.say("There is nothing to undo.")
            return True
        if command == "quit" or test is None:
            return False
        try:
            if command == "unavailable" or (answer and math.isnan(node.code(answer))):
                self._history.append(self._standing(now.evidence, [*now.unavailable, test]))
                self.say(f"Going on without {test}.")
            elif answer:
                self._history.append(self._standing({**now.evidence, test: answer}, now.unavailable))
        except InputError as error:
            self.say(f"{error} You can also answer {joined(_COMMANDS, 'or')}.")
        return True


class _OfProtocol(_Interview):
    def __init__(
        self, protocol: "Protocol", evidence: list[str] | None, unavailable: list[str] | None, as_json: bool
    ) -> None:
        from unswayed.api.protocol import frozen_of
        from unswayed.policies.serving import runner_of

        self._schema = questions = frozen_of(protocol).diagram.questions
        self._scales = {question.name: question.choices for question in questions.nodes if question.is_scale}
        self._goal, self._target = f"This is protocol {protocol.fingerprint}.", protocol.target
        self._standing = runner_of(protocol).standing
        names = protocol.features
        super().__init__(pairs("--evidence", evidence, names), items(unavailable, names), as_json)

    def _status(self, now: "Standing") -> str:
        return f"Cost so far {amount(now.cost)}"

    def _verdict(self, now: "Standing") -> str:
        if now.decision is None:
            return "Stop. The protocol cannot decide this case. Hand the results on, to be decided by the full rule."
        return _verdict(now, f"{self._target} = {now.decision}" if self._target else now.decision)

    def _cut_short(self, now: "Standing") -> str:
        return "Ended before the protocol stops, so there is no decision."


class _OfPlan(_Interview):
    def __init__(self, plan: "Plan", evidence: list[str] | None, unavailable: list[str] | None, as_json: bool) -> None:
        from unswayed.api.described import setting_of
        from unswayed.policies.serving import runner_of

        self._plan, self._setting, self._goal = plan, setting_of(plan), goal_of(plan)
        self._schema, self._standing = self._setting.problem.schema, runner_of(plan).standing
        self._scales = {one.name: one.choices for one in self._setting.problem.questions.nodes if one.is_scale}
        super().__init__(evidence_of(evidence, plan), items(unavailable, plan.features), as_json)

    def _cut_short(self, now: "Standing") -> str:
        return f"Ended before the plan stops. So far the decision is {self._decision(now)}."

    def _decision(self, now: "Standing") -> str:
        return self._setting.problem.words_for(now.decision)

    def _status(self, now: "Standing") -> str:
        from unswayed.engines.setting import any_of

        bars = "" if now.interval is None else f" (95% interval {span(*now.interval)})"
        if now.probability is None:
            lead = f"So far {now.decision}"
        else:
            nearest = min(any_of(self._plan.threshold) or [0.5], key=lambda level: abs(level - now.probability))
            lead = f"Pr({self._setting.problem.event}) {wording.beside(now.probability, nearest)}{bars}"
        return f"{lead}, SDP {share(now.sdp)}, cost so far {amount(now.cost)}"

    def _verdict(self, now: "Standing") -> str:
        return _verdict(now, self._decision(now))


def _verdict(now: "Standing", decision: str) -> str:
    """The end of an interview. A case that is not settled has only a likeliest outcome."""
    if not now.reached:
        return f"Stop. No test that it can have would settle this case. The likeliest outcome is {decision}."
    if now.sdp == 1:
        return f"Stop. The decision is {decision}. No other result could change it."
    if now.sdp is None:
        return f"Stop. The decision is {decision}."
    odds = f"about {percent(now.sdp)}" if type(now.sdp) is float else share(now.sdp)
    return f"Stop. The decision is {decision}. All tests together would give the same with a chance of {odds}."

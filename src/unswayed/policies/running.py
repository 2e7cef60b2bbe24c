"""Taking one case to its stop, with a user's `fetch` to buy its tests."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.costs import tidy
from unswayed.core.decider import BLANK
from unswayed.core.errors import InputError, checked_number, listed, warn
from unswayed.core.later import Passing
from unswayed.core.names import matching
from unswayed.core.values import NO_RESULT, is_no_result
from unswayed.policies.runner import GivenEvidence, Position, Run, Runner

Fetch = Callable[[str], Any]


def is_drawn(share: float, ticket: str) -> bool:
    """Whether a ticket is among this `share` of all tickets. The answer is the same in every process."""
    return int.from_bytes(hashlib.blake2b(ticket.encode(errors="replace"), digest_size=8).digest()) < share * 2**64


class Running:
    """One case on its way. `_run` is as it stood before this round, of whose `_ordered` tests `_got` has the results.

    A result is None for a test that cannot be had. Whatever goes wrong, `so_far` has all that was paid for.
    """

    def __init__(self, runner: Runner, fetch: Fetch, start: GivenEvidence | Run, audit: Any, case_id: Any) -> None:
        if not callable(fetch):
            raise InputError(f"run takes a function from a feature's name to its value, not a {type(fetch).__name__}.")
        self._runner, self._fetch, self._audit = runner, fetch, checked_number("audit", audit, 0, 1)
        self._costs, self._unavailable = runner.policy.objective.costs, list[str]()
        evidence = start.evidence if isinstance(start, Run) else start
        with Passing():
            self._is_paid = runner.is_paid(*runner.placed(evidence)[1:])[0]
        if not isinstance(start, Run):
            start = Run(None, None, (), 0.0, {} if start is None else dict(start), False)
        self._run = replace(start, case_id=start.case_id if case_id is None else case_id)
        self._ordered, self._got = np.flatnonzero(runner.marking(start.pending)[0]).tolist(), dict[int, Any]()

    def run(self) -> Run:
        """Buy the tests one after another."""
        with self._losing_nothing():
            while self._ordered or self._order():
                for test in self._waiting(self._ordered):
                    if inspect.iscoroutine(reply := self._fetch(self._runner.features[test])):
                        reply.close()
                        raise InputError("This fetch is asynchronous, so give it to run_async.")
                    self._take(test, reply)
                self._end_round()
        return self.so_far()

    async def run_async(self) -> Run:
        """Make all purchases of a round at once. If one fails, the others are waited for, since they are paid for."""
        import asyncio

        async def buy(tests: list[int]) -> None:
            for test in self._waiting(tests):
                reply = self._fetch(self._runner.features[test])
                self._take(test, await reply if inspect.isawaitable(reply) else reply)

        with self._losing_nothing():
            while bool(self._ordered) or await asyncio.to_thread(self._order):
                parts = ([test for test in part if test in self._ordered] for part in self._costs.purchases)
                for error in await asyncio.gather(*map(buy, filter(None, parts)), return_exceptions=True):
                    if error is not None:
                        raise error
                self._end_round()
        return self.so_far()

    @contextmanager
    def _losing_nothing(self) -> Iterator[None]:
        """Let an error through with the run so far. One in an audit only warns, since the case has its decision."""
        try:
            yield
        except BaseException as error:
            if not (self._run.audited and isinstance(error, Exception)):
                vars(error)["partial_run"] = self.so_far()
                raise
            warn(f"An audit broke off, and its case is decided without it. {type(error).__name__}: {error}")
            with suppress(InputError), Passing():  # What did come may settle the case otherwise.
                position = self._runner.position(self.so_far().evidence, self._unavailable)
                if position.steps.reached[0]:
                    self._run = replace(self._run, **self._runner.findings(position))

    def _waiting(self, tests: list[int]) -> Iterator[int]:
        """Each of these tests that, by its turn, has not come with another."""
        return (test for test in tests if test not in self._got)

    def _order(self) -> bool:
        """Decide on all that is known, and order the next round. False once the case is done."""
        runner, run = self._runner, self._run
        with Passing():
            position = runner.position(run.evidence, self._unavailable)
            if ordered := runner.ordered(position):
                self._ordered = ordered
                return True
            run = replace(run, **runner.findings(position))
        if not run.audited:
            run = replace(run, decision_at_stop=run.decision, audited=self._is_audited())
        self._run, self._ordered = run, self._rest(position) if run.audited else []
        return bool(self._ordered)

    def _is_audited(self) -> bool:
        """The draw. Two people may give the same answers, so these alone must not decide it."""
        if not self._audit:
            return False
        if self._run.case_id is not None:
            return is_drawn(self._audit, str(self._run.case_id))
        return is_drawn(self._audit, f"{next(self._runner.draws)} {self._run.evidence}")

    def _rest(self, position: Position) -> list[int]:
        """All tests that the case can still have, whatever is left of a budget."""
        closed = self._is_paid | self._runner.marking(self._unavailable)
        return np.flatnonzero(position.policy.available(position.case, closed)[0]).tolist()

    def _take(self, test: int, reply: Any) -> None:
        """Note what came back for a test: its value, or a mapping with any results. A bad one spoils no other."""
        results, problems = self._results_in(test, reply) if hasattr(reply, "items") else ({test: reply}, [])
        bought = self._costs.bought_with(np.array([test]))[0]
        for other, value in results.items():
            try:
                with Passing():
                    is_blank = math.isnan(self._runner.variables[other].code(value))
            except InputError as error:
                problems.append(str(error))
                continue
            if other == test or not (other in self._got or (is_blank and not bought[other])):
                is_result = is_no_result(value) or self._runner.policy.problem.blanks[other] == BLANK
                self._got[other] = (NO_RESULT if is_result else None) if is_blank else value
        if problems:
            raise InputError(problems[0])

    def _results_in(self, test: int, reply: Mapping[Any, Any]) -> tuple[dict[int, Any], list[str]]:
        """The new results in a reply, and what is wrong with it.

        One that lacks the test that it was asked for has found nothing for the rest of the bundle. But if it holds
        other names too, it may have that result under one of them, and a blank could turn the decision.
        """
        runner, results, strangers = self._runner, {}, []
        for name, value in reply.items():
            if (match := matching(name, runner.places)) is not None:
                results[runner.places[match]] = value
            elif not runner.policy.problem.schema.is_unread(name):
                strangers.append(name)
        bundle, problems = next(part for part in self._costs.purchases if test in part), []
        asked = f"fetch({runner.features[test]!r}) gave"
        if test not in results and (others := [*strangers, *(runner.features[at] for at in results.keys() - bundle)]):
            problems.append(
                f"{asked} {listed(others)}, but not that test. Name each field as its test is named "
                f"({listed(runner.features[at] for at in bundle)}), and give {NO_RESULT!r} for one that has none."
            )
        elif test not in results:
            results = dict.fromkeys(bundle, NO_RESULT) | results
        elif strangers:
            warn(f"{asked} fields that are no tests, and these are passed over: {listed(strangers)}.")
        return {at: value for at, value in results.items() if at == test or not self._is_paid[at]}, problems

    def _end_round(self) -> None:
        self._run = self.so_far()
        self._is_paid[[test for test, value in self._got.items() if value is not None]] = True
        self._unavailable += [self._runner.features[test] for test, value in self._got.items() if value is None]
        self._ordered, self._got = [], {}

    def so_far(self) -> Run:
        """The run with all that has come, in an order that does not depend on which came first."""
        run, runner, got = self._run, self._runner, dict(self._got)
        new = {runner.features[test]: got[test] for test in sorted(got) if got[test] is not None}
        evidence = {name: old for name, old in run.evidence.items() if matching(name, runner.places) not in new} | new
        bought = [test for test in self._ordered if got.get(test) is not None]
        cost = self._costs.after(np.flatnonzero(self._is_paid)).total(bought)
        pending = tuple(runner.features[test] for test in self._ordered if test not in got)
        run = replace(run, evidence=evidence, pending=pending)
        if run.audited:
            return replace(run, audit_cost=tidy(run.audit_cost + cost))
        is_round = not self._run.pending and not self._costs.is_free[self._ordered].all()
        tests = (*run.tests, *(runner.features[test] for test in bought))
        return replace(run, tests=tests, cost=tidy(run.cost + cost), rounds=run.rounds + is_round)

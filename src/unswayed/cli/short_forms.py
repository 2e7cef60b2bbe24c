"""The short form that `unswayed select` shows: points for the chosen tests, and cut-offs on their total."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from unswayed.cli.terminal import say, say_table, tell
from unswayed.core.errors import InputError
from unswayed.core.percentages import percent
from unswayed.core.words import chance, joined

if TYPE_CHECKING:
    from unswayed.engines.setting import Setting

_MOST_SHOWN = 12  # tests, unless a short form is asked for


def made(setting: "Setting", features: Sequence[str], path: str | None, held_out: Any, level: Any) -> Any:
    """The short form as plain values, with its key saved at `path`.

    Without a path, only a few tests of a kept rule get one, and otherwise the answer is None.
    """
    from unswayed.api.short_form import observed_agreement, short_form_of
    from unswayed.core.results import plain
    from unswayed.tables import as_frame, write_table

    if path is None and not (setting.problem.tags.is_learned and 0 < len(features) <= _MOST_SHOWN):
        return None
    try:
        score, agreement, among = short_form_of(setting, features, level if isinstance(level, float) else None)
        observed, seen = (None, None) if held_out is None else observed_agreement(setting, score, held_out)
    except InputError:
        if path is None:  # It was not asked for, and the set stands without it.
            return None
        raise
    form: dict[str, Any] = score.to_dict() | {
        "agreement": agreement.to_dict(),
        "among": plain(among),
        "observed": observed,
    }
    form["observed_among"] = plain(seen)
    if path is not None:
        skips = [{"feature": gate, "answer": answer, "skips": "; ".join(names)} for gate, answer, names in _skips(form)]
        lines = [line | {"min_answered": form.get("min_answered")} for line in (*form["points"], *skips)]
        columns = ["feature", "answer", "points", "forces", "skips", "min_answered"]
        write_table(
            as_frame([{name: line.get(name) for name in columns} for line in lines]).dropna(axis=1, how="all"), path
        )
        tell(f"Wrote {path}. Use it with --score-cutoffs {','.join(f'{cutoff:g}' for cutoff in score.cutoffs)}.")
    return form


def _skips(form: dict[str, Any]) -> list[tuple[str, str, list[str]]]:
    """Each gate with each of its answers, and the items which that skips."""
    return [(gate, answer, names) for gate, own in form.get("gates", {}).items() for answer, names in own.items()]


def describe(form: dict[str, Any], asked: Any) -> None:
    """Print a short form's points, its cut-offs, and its agreement against the one that was `asked` for, if any."""

    def measured(expected: float, observed: float | None, level: Any, cases: str) -> str:
        seen = "" if observed is None else f", and {percent(observed)} in the held-out rows"
        is_short = isinstance(level, float) and (expected if observed is None else observed) < level
        shortfall = f" That is below the {chance(level)} that was asked for." if is_short else ""
        return f"about {percent(expected)} of {cases}{seen}.{shortfall}"

    def words(row: dict[str, Any]) -> str:
        answer = "each unit" if row["answer"] is None else row["answer"]
        if row["points"] is None:
            return f"{answer}: always {row['forces']}"
        return f"{answer}: {row['points']:g}" + ("" if row["forces"] is None else f" (always {row['forces']})")

    (lowest, *higher), by_test = form["labels"], groupby(form["points"], lambda row: row["feature"])
    bands = "".join(f", from {cutoff:g} {label}" for cutoff, label in zip(form["cutoffs"], higher, strict=True))
    say("", "As a short form, add up these points (answer: points):")
    say_table([(name, ", ".join(map(words, rows))) for name, rows in by_test], "<<")
    for gate, answer, names in _skips(form):
        say(f"Where {gate} is {answer}, skip {joined(names)}, for 0 points.")
    if fewest := form.get("min_answered"):
        say(f"The total is prorated over the items answered, and fewer than {fewest} give no result.")
    overall = measured(form["agreement"]["value"], form["observed"], asked, "cases")
    say(f"A total below {form['cutoffs'][0]:g} is {lowest}{bands}. That is the same as with all tests in {overall}")
    levels, seen = asked if isinstance(asked, dict) else {}, form["observed_among"] or {}
    for outcome, share in form["among"].items():
        if share is not None:
            cases = f"the cases that all tests decide {outcome}"
            say(f"It finds {measured(share['value'], seen.get(outcome), levels.get(str(outcome)), cases)}")

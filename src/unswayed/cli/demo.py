"""`unswayed demo`."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import unswayed as us
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.report import Page
from unswayed.cli.terminal import announce_compiling, say, say_json, say_table, tell
from unswayed.core.files import checked_destination
from unswayed.report.wording import mean, share

if TYPE_CHECKING:
    from unswayed.evaluation.truth import TrueOutcomes
    from unswayed.report.study import Study

STOP_AT = 0.99
_GOAL: dict[str, Any] = {"budget": None, "agreement": None, "stop_at": STOP_AT, "require": [], "exclude": []}
_TITLE = "Which measurements settle a breast biopsy"
_CREDIT = (
    "The data is Breast Cancer Wisconsin (Diagnostic), by William Wolberg, Nick Street and Olvi Mangasarian, as "
    "scikit-learn ships it: 30 measurements of cell nuclei. The classifier is a scaled logistic regression, and is "
    "fitted anew without each part of the held-out cases. This is a demonstration, and no medical advice."
)


def example(seed: int = 0) -> tuple["us.Decision", "TrueOutcomes"]:
    """A scikit-learn classifier on the breast cancer table, kept, and the true diagnoses. Each fold fits it anew."""
    import numpy as np
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from unswayed.api.decision import decision_of
    from unswayed.api.described import setting_of
    from unswayed.evaluation.truth import TrueOutcomes

    bundle = load_breast_cancer(as_frame=True)
    cases, diagnoses = bundle.data, bundle.target_names[bundle.target]

    def kept(rows: Any) -> Any:
        classifier = make_pipeline(StandardScaler(), LogisticRegression()).fit(cases.iloc[rows], diagnoses[rows])
        return setting_of(us.keep(classifier, cases.iloc[rows], seed=seed))

    whole = kept(slice(None))
    decision = decision_of(replace(whole, past=replace(whole.past, learn=lambda rows: kept(rows).problem)))
    truth = np.array([decision.outcomes.index(diagnosis) for diagnosis in diagnoses])
    return decision, TrueOutcomes("diagnosis", truth, decision.outcomes, ())


def studied(decision: "us.Decision", truths: "TrueOutcomes") -> "Study":
    """The study of the example, in which every row is followed as a held-out one."""
    from unswayed.report.study import Study

    return Study(decision, **_GOAL, time_limit=None, truths=truths)


def _reported(path: str) -> tuple["Study", "us.Protocol"]:
    """Write the report. The plan is frozen meanwhile, in the time that drawing leaves to a second core."""
    from threadpoolctl import threadpool_limits

    from unswayed.report.page import write_page

    with threadpool_limits(1), ThreadPoolExecutor(1) as beside:  # the libraries' own threads would only contend
        if (study := studied(*example())).with_truth is None:  # only Ctrl-C leaves it out
            raise KeyboardInterrupt
        freezing = beside.submit(study.decision.plan(stop_at=STOP_AT).protocol)
        write_page(study, path, _TITLE, "unswayed demo", credit=_CREDIT)
    return study, freezing.result()


def run(*, output: Page = "unswayed-demo.html", as_json: Json = False) -> None:
    """See it work on real data, and get a report and a working page.

    The data is the table of breast biopsies that comes with scikit-learn.
    """
    report = Path(checked_destination(check_output(output), "report"))
    screener = report.with_stem(f"{report.stem}-screener")
    check_output(str(screener))
    tell(
        "A scikit-learn classifier diagnoses a breast biopsy from 30 measurements. "
        "How many of them does it take to make the same diagnosis?"
    )
    announce_compiling()
    study, protocol = _reported(str(report))
    protocol.to_html(screener, title="Breast biopsy (a demonstration only)")
    if as_json:
        say_json(study.best)
        return
    describe(study)
    say("", f"The report: {os.path.abspath(report)}")
    say(f"A page that asks for one measurement at a time: {os.path.abspath(screener)}")
    say(
        f"  It holds the plan frozen, and on simulated cases takes {protocol.expected_cost:.1f} measurements for the "
        f"same diagnosis in {share(protocol.expected_sdp)}.",
        "",
    )
    say("For a table of your own:", "  unswayed report cases.csv --keep diagnosis --stop-at 0.99")


def describe(study: "Study") -> None:
    """Print the ways side by side."""
    observed = study.with_truth
    assert observed is not None and observed.top is not None
    ways = {key: (way, observed.truths[key].right) for key, way in observed.ways.items()}
    tops = {f"the top {count}": (way, "") for count, way in reversed(observed.tops.items()) if count >= observed.top}
    named = {"all of them": ways["all_features"], **tops}
    named |= {"a fixed set, chosen together": ways["fixed_set"], "step by step": ways["plan"]}
    rows = [(name, mean(way.cost), way.changed, right) for name, (way, right) in named.items()]
    say("", f"On {observed.rows} biopsies, each decided by a classifier and a plan that had not seen it:", "")
    say_table([("", "measurements", "diagnoses changed", "diagnoses right"), *rows], "<>>>")
    say(
        "",
        "The top ones are those that tell most, each taken alone. A fixed set is chosen for what its measurements tell "
        "together. Both are the same for every biopsy.",
        f"Step by step, each biopsy gets the measurement that its results so far call for, until the diagnosis is "
        f"{STOP_AT:.0%} sure to stay.",
    )

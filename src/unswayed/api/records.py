"""A setting as plain data, for a plan's file and for a pickle. docs/plans.md describes the file."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from unswayed.core import documents
from unswayed.core.costs import Costs
from unswayed.core.errors import InputError, checked_number, located
from unswayed.core.fields import NUMBER, check_kinds
from unswayed.core.files import write_atomically
from unswayed.core.limits import check_limit
from unswayed.core.protocols import Sampling, TruthColumn
from unswayed.core.schema import PlainVariable
from unswayed.core.spelling import as_typed
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting, checked_costs, checked_sampling
from unswayed.kept.problem import KeptProblem, Origin
from unswayed.kept.rules.external import UserRule
from unswayed.kept.saved import problems as kept
from unswayed.networks import Network
from unswayed.networks.arguments import network_problem, threshold_problem
from unswayed.networks.formats import native
from unswayed.networks.inference import MEMORY_LIMIT
from unswayed.networks.problem import ChoiceProblem, ThresholdProblem

VERSION = 1
GOAL = {"budget": NUMBER, "stop_at": NUMBER, "require": list, "exclude": list}
_HEAD = {"format": str, "version": int}
_COMMON = {"tests": list, "group_costs": list, **GOAL, "seed": int, "precision": NUMBER}
_CHOICE = {"positive": list, "thresholds": list, "utilities": dict}  # each is null where it does not apply
_KINDS = {
    native.CHOICE_PLAN_FORMAT: _HEAD | {"target": str, **_CHOICE, **_COMMON, "network": dict},
    native.PLAN_FORMAT: _HEAD | {"target": str, "positive": list, "threshold": NUMBER, **_COMMON, "network": dict},
    native.KEPT_PLAN_FORMAT: _HEAD | _COMMON | {"stop_at": NUMBER | dict, "origin": dict} | kept.KINDS,
}
_KINDS[native.CHOICE_PLAN_FORMAT] |= {"stop_at": NUMBER | dict}
_KINDS[native.BY_OUTCOME_PLAN_FORMAT] = _KINDS[native.PLAN_FORMAT] | {"stop_at": dict}


def record_of(setting: Setting) -> dict[str, Any]:
    costs, problem = setting.costs, setting.problem
    record = {
        "tests": [list(test) for test in zip(setting.features, costs.own.tolist(), costs.groups.tolist(), strict=True)],
        "group_costs": costs.shared.tolist(),
        "seed": setting.sampling.seed,
        "precision": setting.sampling.precision,
    }
    if isinstance(problem, ChoiceProblem):
        zones = (list(setting.positive), list(problem.decides_at)) if problem.decides_at else (None, None)
        choice = {"target": setting.target, **dict(zip(_CHOICE, (*zones, problem.utilities), strict=True))}
        return {"format": native.CHOICE_PLAN_FORMAT, **record, **choice, "network": problem.network}
    if isinstance(problem, ThresholdProblem):
        rule = {"target": setting.target, "positive": list(setting.positive), "threshold": setting.threshold}
        return {"format": native.PLAN_FORMAT, **record, **rule, "network": problem.network}
    if not isinstance(problem, KeptProblem):
        raise InputError("This kind of decision has no saved form.")
    origin = problem.origin
    truth = origin.truth and {
        "variable": cast(PlainVariable, origin.truth.variable).to_record(),
        "outcomes": list(origin.truth.outcomes),
    }
    known = {"truth": truth, "rows": origin.rows, "digest": origin.digest, "blanks": list(origin.blanks)}
    return {"format": native.KEPT_PLAN_FORMAT, **record, "origin": known, **kept.record_of(problem)}


def setting_in(record: Mapping[str, Any]) -> Setting:
    shared = record["group_costs"] or [0]
    for test in record["tests"]:
        if not (isinstance(test, list) and len(test) == 3 and type(test[2]) is int and 0 <= test[2] < len(shared)):
            raise InputError(f'A test is [name, cost, place in "group_costs"], not {json.dumps(test)}.')
    sampling, names = (
        checked_sampling(record["precision"], record["seed"], record.get("n_jobs")),
        [test[0] for test in record["tests"]],
    )
    problem: Problem
    if record["format"] in (native.PLAN_FORMAT, native.BY_OUTCOME_PLAN_FORMAT):
        rule = record["target"], record["positive"], record["threshold"]
        problem = threshold_problem(record["network"], *rule, names, record.get("memory_limit", MEMORY_LIMIT))
    elif record["format"] == native.CHOICE_PLAN_FORMAT:
        positive, thresholds, utilities = map(record.get, _CHOICE)
        choice = positive, 0.5 if thresholds is None else thresholds, None, utilities
        limit = record.get("memory_limit", MEMORY_LIMIT)
        problem = network_problem(record["network"], record["target"], *choice, names, limit)
    else:
        problem = kept.problem_in(record, sampling.seed, record.get("model"))
        problem = replace(problem, origin=_origin_in(record["origin"], problem))
    tests = sorted(record["tests"], key=lambda test: problem.schema.index(test[0]))
    if tuple(problem.schema.index(test[0]) for test in tests) != problem.features:
        raise InputError("A test is listed twice, or not at all.")
    return Setting(problem, checked_costs([test[1] for test in tests], [test[2] for test in tests], shared), sampling)


def _origin_in(record: dict[str, Any], problem: Problem) -> Origin:
    check_kinds(record, {"truth": dict, "rows": int, "digest": str, "blanks": list}, optional=["truth"])
    blanks, truth = tuple(checked_number("A share of blanks", share, 0, 1) for share in record["blanks"]), None
    if record.get("truth") is not None:
        check_kinds(record["truth"], {"variable": dict, "outcomes": list})
        truth = TruthColumn(PlainVariable.from_record(record["truth"]["variable"]), tuple(record["truth"]["outcomes"]))
    codes = range(-1, len(problem.outcomes))
    if len(blanks) != len(problem.features) or (
        truth and [code in codes for code in truth.outcomes] != [True] * len(truth.variable.states)
    ):
        raise InputError('"origin" does not fit the variables and the outcomes.')
    return Origin(truth, record["rows"], record["digest"], blanks)


def pickled(setting: Setting) -> dict[str, Any]:
    """With what a file leaves to whoever opens it: the threads, the memory, and a rule of their own."""
    problem: Any = setting.problem
    rest = {"n_jobs": setting.sampling.n_jobs, "memory_limit": getattr(problem, "memory_limit", None)}
    own = {"model": problem.rule.model} if isinstance(getattr(problem, "rule", None), UserRule) else {}
    return {"version": VERSION, **record_of(setting), **rest, **own}


def unpickled(state: Mapping[str, Any]) -> Setting:
    if "version" in state:
        documents.check_version(state["version"], VERSION, "pickle")
        return setting_in(state)
    old = state["_setting"]  # release 0.1.0 pickled the attributes as they were
    problem = ThresholdProblem(old.network, old.target, old.positive, old.threshold, old.features, {}, old.memory_limit)
    costs = Costs(*(np.array(getattr(old.costs, name)) for name in ("own", "groups", "shared")))
    return Setting(problem, costs, Sampling(**vars(state["_sampling"])))


def write_plan(setting: Setting, goal: Mapping[str, Any], path: object) -> None:
    """An unlimited budget is written as neither a budget nor a `stop_at`."""
    if not (destination := documents.checked_path(path, "plan")).lower().endswith(".json"):
        raise InputError(f"Cannot write {destination}: the name of a saved plan ends in '.json'.")
    setting.problem.check_private()
    record = {"version": VERSION, **record_of(setting), **goal}
    record["budget"] = None if goal["budget"] == math.inf else goal["budget"]
    if isinstance(goal["stop_at"], Mapping):
        record["stop_at"] = {str(outcome): level for outcome, level in goal["stop_at"].items()}
        if record["format"] == native.PLAN_FORMAT:
            record["format"] = native.BY_OUTCOME_PLAN_FORMAT
    try:
        texts = {key: _text(record[key]) for key in _KINDS[record["format"]]}
    except TypeError as error:
        raise InputError(
            f"Cannot write {destination}: a column's name, a category or an outcome is no text or number. {error}."
        ) from None
    content = ("{\n" + ",\n".join(f'  "{key}": {text}' for key, text in texts.items()) + "\n}\n").encode(
        errors="backslashreplace"
    )
    check_limit(destination, "bytes", len(content))
    own = pickled(setting).get("model")
    read_plan(documents.parsed(content.decode(), destination, "plan"), destination, own)  # or it would not open
    write_atomically(destination, content)


def _text(value: Any) -> str:
    if isinstance(value, Network):
        return native.write(value).strip().replace("\n", "\n  ")
    return json.dumps(value, ensure_ascii=False)


def read_plan(document: Any, source: str, rule: Any = None) -> tuple[Setting, dict[str, Any]]:
    """The setting and the goal."""
    with located(source):
        name = documents.format_of(document)
        documents.check_head(document, name if name in native.PLAN_FORMATS else native.PLAN_FORMAT, VERSION, "plan")
        nulls = _CHOICE if name == native.CHOICE_PLAN_FORMAT else ()
        check_kinds(document, _KINDS[name], optional=("budget", "stop_at", *nulls))
        needs_rule = name == native.KEPT_PLAN_FORMAT and kept.needs_rule(document)
        if needs_rule and rule is None:
            how = as_typed("load_plan(path, rule=model)", "--rule", "module:name")
            raise InputError(
                f"This plan keeps a classifier or function of your own, which no file holds. Give it: {how}."
            )
        if rule is not None and not needs_rule:
            raise InputError("This plan holds its own rule, so it takes none.")
    goal = {key: document.get(key) for key in GOAL}
    if goal["budget"] is None and goal["stop_at"] is None:
        goal["budget"] = math.inf
    network = native.read(json.dumps(document["network"]), source) if "network" in document else None
    with located(source):
        setting = setting_in(document | {"network": network, "model": rule})
        if needs_rule:
            kept.check_own_rule(cast(KeptProblem, setting.problem), document)
    return setting, goal


def is_plan_file(path: str) -> bool:
    """Whether the file says that it holds a plan. Why a file cannot be read is left to whoever reads it next."""
    try:
        source = documents.checked_path(path, "plan")
        return (
            path.lower().endswith(".json")
            and documents.format_of(documents.read_document(source, "plan")) in native.PLAN_FORMATS
        )
    except InputError:
        return False

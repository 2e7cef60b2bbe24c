"""A setting as plain data, for a plan's file and for a pickle. docs/plans.md describes the file."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unswayed.core import documents
from unswayed.core.costs import Costs
from unswayed.core.decider import Sampling
from unswayed.core.documents import BY_OUTCOME_PLAN_FORMAT, CHOICE_PLAN_FORMAT, KEPT_PLAN_FORMAT, PLAN_FORMAT
from unswayed.core.errors import InputError, located
from unswayed.core.files import checked_destination, write_atomically
from unswayed.core.limits import check_limit
from unswayed.core.observed import Observed, observed_in, observed_record
from unswayed.core.saved_stages import SavedStage, stage_record, stages_in
from unswayed.core.spelling import as_typed
from unswayed.core.stages import Stage
from unswayed.engines.saved import SavedPlan
from unswayed.engines.setting import Setting
from unswayed.evaluation.calibrating import calibration_of
from unswayed.evaluation.checking import Check, check_in, record_of
from unswayed.kept.saved.batteries import BatteryPlan
from unswayed.kept.saved.problems import KeptPlan
from unswayed.networks import Network
from unswayed.networks.formats import native
from unswayed.networks.problem import ThresholdProblem
from unswayed.networks.saved import ByOutcomePlan, ChoicePlan, ThresholdPlan

VERSION = 2
GOAL = ("budget", "stop_at", "require", "exclude", "rounds", "within")
_FOUND = ("held_out", "observed", "stages", "stages_hash")
_STAGED = (
    "stages",
    "rounds",
    "stop_at",
    "budget",
    "require",
    "exclude",
)  # stages, and the goal that they were made for
_HASH_BYTES = 8
Findings = tuple[Check | None, Observed | None, tuple[Stage, ...]]  # of a plan: its checks, and any stages
_READERS: dict[str, type[SavedPlan]] = {
    PLAN_FORMAT: ThresholdPlan,
    BY_OUTCOME_PLAN_FORMAT: ByOutcomePlan,
    CHOICE_PLAN_FORMAT: ChoicePlan,
    KEPT_PLAN_FORMAT: KeptPlan,
    documents.BATTERY_PLAN_FORMAT: BatteryPlan,
}


def pickled(setting: Setting) -> dict[str, Any]:
    """A setting as plain data, with what a file leaves out: the threads, the memory, and a user's own rule."""
    costs, sampling = setting.costs, setting.sampling
    return {
        "version": VERSION,
        "tests": [list(test) for test in zip(setting.features, costs.own.tolist(), costs.groups.tolist(), strict=True)],
        "group_costs": costs.shared.tolist(),
        "seed": sampling.seed,
        "precision": sampling.precision,
        "n_jobs": sampling.n_jobs,
        "calibration": (calibration := calibration_of(setting)) and calibration.record(),
        **setting.problem.record(),
    }


def unpickled(state: Mapping[str, Any]) -> Setting:
    """The setting that `pickled` gave."""
    if "version" in state:
        documents.check_version(state["version"], VERSION, "pickle")
        reader = _READERS[state["format"]]
        record = {key: state[key] for key in reader.__struct_fields__ if key in state and key not in (*GOAL, *_FOUND)}
        return documents.declared(record | {"require": [], "exclude": []}, reader).setting(state)
    old = state["_setting"]  # the first release pickled the attributes as they were
    problem = ThresholdProblem(old.network, old.target, old.positive, old.threshold, old.features, {}, old.memory_limit)
    costs = Costs(*(np.array(getattr(old.costs, name)) for name in ("own", "groups", "shared")))
    return Setting(problem, costs, Sampling(**vars(state["_sampling"])))


def unpickled_stages(state: Mapping[str, Any], setting: Setting) -> tuple[Stage, ...]:
    """The stages in a plan's pickle."""
    saved = documents.declared(state.get("stages", ()), tuple[SavedStage, ...])
    return stages_in(saved, len(setting.features), len(setting.outcomes))


def write_plan(setting: Setting, goal: Mapping[str, Any], path: object, findings: Callable[[], Findings]) -> None:
    """Save a plan, in a file that is known to open. An unlimited budget is written as null."""
    destination = checked_destination(path, "saved plan", (".json",))
    setting.problem.check_private()
    held_out, observed, stages = findings()
    record = pickled(setting) | dict(goal)
    record |= {"held_out": held_out and record_of(held_out), "observed": observed_record(observed)}
    record["stages"] = [*map(stage_record, stages)]
    record["budget"] = None if goal["budget"] == math.inf else goal["budget"]
    if isinstance(goal["stop_at"], Mapping):
        record["stop_at"] = {str(outcome): level for outcome, level in goal["stop_at"].items()}
        if record["format"] == PLAN_FORMAT:
            record["format"] = BY_OUTCOME_PLAN_FORMAT
    try:
        record["stages_hash"] = _stages_hash(record)
        keys = ("format", "version", *_READERS[record["format"]].__struct_fields__)
        lines = ",\n".join(f'  "{key}": {_text(record[key])}' for key in keys)
    except TypeError as error:
        raise InputError(
            f"Cannot write {destination}: a column's name, a category or an outcome is no text or number. {error}."
        ) from None
    content = f"{{\n{lines}\n}}\n".encode(errors="backslashreplace")
    check_limit(destination, "bytes", len(content))
    read_plan(documents.parsed(content.decode(), destination, "plan"), destination, record.get("model"))
    write_atomically(destination, content)


def _stages_hash(record: Mapping[str, Any]) -> str:
    """A hash of a plan's stages with their goal, however its numbers are spelled. Without stages it is empty."""
    content = json.loads(json.dumps([record.get(key) for key in _STAGED]), parse_int=float)
    text = json.dumps(content, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=_HASH_BYTES).hexdigest() if record.get("stages") else ""


def _text(value: Any) -> str:
    if isinstance(value, Network):
        return native.write(value).strip().replace("\n", "\n  ")
    return json.dumps(value, ensure_ascii=False)


def read_plan(document: Any, source: str, rule: Any = None) -> tuple[Setting, dict[str, Any], Findings]:
    """The setting, the goal and the findings in a plan's parsed file. `rule` is the user's own, if it needs one."""
    with located(source):
        name = documents.format_of(document)
        documents.check_head(document, name if name in tuple(_READERS) else PLAN_FORMAT, VERSION, "plan")
    record = {key: value for key, value in document.items() if key not in ("format", "version")}
    if "network" in record:
        record["network"] = native.network_in(record["network"], source, "$.network")
    with located(source):
        saved = documents.declared(record, _READERS[name])
        if saved.needs_rule and rule is None:
            how = as_typed("load_plan(path, rule=model)", "--rule", "module:name")
            raise InputError(
                f"This plan keeps a classifier or function of your own, which no file holds. Give it: {how}."
            )
        if rule is not None and not saved.needs_rule:
            raise InputError("This plan holds its own rule, so it takes none.")
        setting = saved.setting({"model": rule})
        saved.check_rule(setting.problem, rule)
        with located(documents.DAMAGED):
            stages = stages_in(saved.stages, len(setting.features), len(setting.outcomes))
            documents.require(
                saved.stages_hash == _stages_hash(record), "its stages or their goal have changed. Make the plan again"
            )
    goal = {key: getattr(saved, key) for key in GOAL}
    if saved.budget is None and saved.stop_at is None:
        goal["budget"] = math.inf
    held_out = record.get("held_out") and check_in(record["held_out"], setting.outcomes)
    return setting, goal, (held_out, observed_in(record.get("observed"), setting.outcomes), stages)


def is_plan_file(path: str) -> bool:
    """Whether the file says that it holds a plan."""
    return documents.has_format(path, *_READERS)

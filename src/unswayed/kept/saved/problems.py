"""A kept rule and its population as plain data, which holds no code and no row. docs/plans.md is the reference."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from unswayed.core.diagrams import UNFORCED
from unswayed.core.errors import InputError, checked_number
from unswayed.core.fields import NUMBER, check_kinds
from unswayed.core.schema import Columns, PlainVariable
from unswayed.engines.linear import Linear
from unswayed.kept.looks import DRAWS
from unswayed.kept.own.variables import with_own_variables
from unswayed.kept.populations.classes import LatentClasses
from unswayed.kept.populations.copula import MOST_CAUSES, Copulas
from unswayed.kept.populations.mixture import Mixture
from unswayed.kept.populations.support import Support
from unswayed.kept.problem import KeptProblem
from unswayed.kept.rules.boosted import LEAVES, Boosted
from unswayed.kept.rules.external import ColumnType, Layout, UserRule, sklearn_settings
from unswayed.kept.rules.fitted import FittedRule
from unswayed.kept.rules.points import PointsRule, Span
from unswayed.kept.saved.arrays import packed, packed_fields, unpacked, unpacked_fields
from unswayed.kept.saved.released_scores import with_items
from unswayed.kept.scores.problem import ScoreProblem, convolution_size

KINDS = {"variables": list, "takes_blank": list, "outcomes": list, "rule": dict, "population": dict}
# The axes: f features, k outcomes, g factors, a atoms, b bins, c and m components, q causes, t terms or trees, n nodes.
_CLASSES = {"weights": "c:+", "outcomes": "c:k", "is_pure": "c:2", "shares": "bc:+", "bins": "a:b", "within": "ka:+"}
_COPULAS = {"weights": "m:+", "outcomes": "m:k", "means": "mg", "loadings": "mgq", "deviations": "mg:+"}
_LINEAR = {"columns": "t:f", "states": "t", "centres": "t", "slopes": "tk", "intercepts": "k"}
_BOOSTED = {"starts": "s", "ranks": "r", "columns": "tn:f", "cutoffs": "tn", "blanks_rise": "tn:2", "leaves": "tn"}
_BOOSTED |= {"adds_to": "t:k", "intercepts": "k"}
_MOST_ATOMS = 2**15 - 1  # of a factor, since an atom is held in 16 bits


def record_of(problem: KeptProblem) -> dict[str, Any]:
    population = problem.population
    support = {"factors": packed(population.support.factors), "masses": packed(population.support.masses)}
    return {
        "variables": [node.to_record() for node in problem.schema.nodes],
        "takes_blank": problem.takes_blank.tolist(),
        "outcomes": list(problem.outcomes),
        "rule": _rule_record(problem),
        "population": {
            "support": support,
            "tables": [packed(table) for table in population.support.tables],
            "classes": packed_fields(population.classes),
            "copulas": None if population.copulas is None else packed_fields(population.copulas),
        },
    }


def _rule_record(problem: KeptProblem) -> dict[str, Any]:
    rule = problem.rule
    if isinstance(rule, FittedRule):
        return {"kind": rule.kind, "threshold": rule.threshold, "model": packed_fields(rule.model)}
    if isinstance(rule, PointsRule):
        key = {
            "items": [packed(np.array(spans)) for spans in rule.items],
            "answers": [known and list(known) for known in rule.answers],
        }
        return {"kind": "score", "cutoffs": list(rule.cutoffs), "intercept": rule.intercept, **key}
    assert isinstance(rule, UserRule)
    probes = problem.population.complete(problem.untested(), DRAWS, (problem.seed, 6)).values[:, 0].T
    return {
        "kind": "own",
        "threshold": rule.threshold,
        "table": rule.layout.kind,
        "columns": [asdict(column) for column in rule.layout.columns],
        "unread": rule.layout.unread,
        "exposed": problem.columns.exposed,
        "own_threshold": rule.own_threshold,
        "settings": dict(rule.settings),
        "order": rule.order,
        "follows_probabilities": rule.follows_probabilities,
        "probes": packed(probes),
        "decisions": rule.decide(probes).outcomes.tolist(),
    }


def needs_rule(record: Mapping[str, Any]) -> bool:
    return record["rule"].get("kind") == "own"


def problem_in(record: Mapping[str, Any], seed: int, model: Any) -> KeptProblem:
    """`model` is the user's own rule, where the record needs one."""
    try:
        columns, labels = Columns(tuple(map(PlainVariable.from_record, record["variables"]))), tuple(record["outcomes"])
        sizes = {"f": len(columns.nodes), "k": len(labels), "n": LEAVES, "2": 2}
        if not all(isinstance(label, str | NUMBER) for label in labels) or len(columns.variables) < sizes["f"]:
            raise InputError("The outcomes must be texts or numbers, and no two variables may have one name.")
        population = _population(record["population"], columns, dict(sizes))
        rule, takes_blank = _rule(record["rule"], columns, labels, sizes, model), np.array(record["takes_blank"], bool)
        if isinstance(rule, PointsRule) and population.copulas is None:
            is_additive = (population.support.factors == np.arange(sizes["f"])).all()
            if not is_additive or math.isinf(convolution_size(rule, list(population.support.tables))):
                raise InputError("The score is too fine for a population without copulas.")
        if isinstance(rule, PointsRule):
            columns, rule = with_items(columns, rule)
        kind = ScoreProblem if isinstance(rule, PointsRule) else KeptProblem
        problem = kind(columns, rule, population, takes_blank.reshape(sizes["f"]), seed, tuple(range(sizes["f"])), {})
        return with_own_variables(problem, tuple(record["rule"].get("exposed", ()))) if needs_rule(record) else problem
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The rule or its population is damaged ({type(error).__name__}: {error}).") from None


def _population(record: Mapping[str, Any], columns: Columns, sizes: dict[str, int]) -> Mixture:
    check_kinds(record, {"support": dict, "tables": list, "classes": dict, "copulas": dict}, optional=["copulas"])
    tables = tuple(unpacked(table).astype(float).reshape(-1) for table in record["tables"])
    arrays = unpacked_fields(record["support"], {"factors": "f:f", "masses": "a:+"}, sizes)
    support = Support(tables=tables, is_nominal=tuple(map(bool, columns.sizes)), **arrays)
    sizes["g"], lengths = len(support.members), np.diff(support.starts)
    classes = LatentClasses(support, **unpacked_fields(record["classes"], _CLASSES, sizes))
    opens = np.diff(classes.bins, prepend=-1, append=sizes["b"])
    states = [table[np.isfinite(table)] for table in tables]
    if not (
        [*map(len, tables)] == lengths[support.factors].tolist()
        and 0 < lengths.min() <= lengths.max() <= _MOST_ATOMS
        and support.starts[-1] == sizes["a"]
        and np.isin(opens, (0, 1)).all()
        and opens[support.starts].all()
        and classes.is_pure.any()
        and (np.diff(classes.outcomes) >= 0).all()
        and all(not size or np.isin(own, range(size)).all() for size, own in zip(columns.sizes, states, strict=True))
        and not any(np.isnan(table).any() for table in tables)
    ):
        raise InputError("The population's tables do not fit each other.")
    copulas = record.get("copulas") and Copulas(support, **unpacked_fields(record["copulas"], _COPULAS, sizes))
    if not all(sizes.get(axis, 1) for axis in "cm"):
        raise InputError("The population has no components.")
    if sizes.get("q", 0) > MOST_CAUSES:
        raise InputError(f"A copula has {MOST_CAUSES} causes at most.")
    return Mixture(support, classes, copulas or None)


def _rule(
    record: Mapping[str, Any], columns: Columns, labels: tuple[Any, ...], sizes: dict[str, int], model: Any
) -> Any:
    threshold = record.get("threshold")
    if threshold is not None and (checked_number("The threshold", threshold, 0, 1, ends="()") and len(labels) != 2):
        raise InputError("A threshold goes with two outcomes.")
    if record["kind"] == "logistic":
        return FittedRule(Linear(**unpacked_fields(record["model"], _LINEAR, sizes)), labels, threshold)
    if record["kind"] == "boosted":
        trees = Boosted(**unpacked_fields(record["model"], _BOOSTED, sizes))
        if trees.starts.tolist() != np.cumsum([0, *columns.sizes]).tolist() or trees.starts[-1] != sizes["r"]:
            raise InputError("The ranks of the trees do not fit the variables.")
        return FittedRule(trees, labels, threshold)
    if record["kind"] == "score":
        items = tuple(
            tuple(Span._make([*row[:4], int(row[4])]) for row in unpacked(spans).tolist()) for spans in record["items"]
        )
        answers = tuple(known and tuple(map(float, known)) for known in record["answers"])
        cutoffs, intercept = tuple(map(float, record["cutoffs"])), float(record["intercept"])
        fits = all(
            UNFORCED <= span.force < len(labels) and math.isfinite(span.points + span.slope)
            for spans in items
            for span in spans
        )
        if not (
            fits and all(items) and len(items) == len(answers) == sizes["f"] and len(cutoffs) + 1 == len(labels)
        ) or [*cutoffs] != sorted(cutoffs):
            raise InputError("The score does not fit its variables and outcomes.")
        return PointsRule(tuple(columns.variables), items, answers, intercept, cutoffs, labels)
    if record["kind"] != "own":
        raise InputError(f"Unknown kind of rule {record['kind']!r}.")
    types = tuple(
        ColumnType(
            **column | {key: tuple(column[key]) for key in ("levels", "stand_ins") if column.get(key) is not None}
        )
        for column in record["columns"]
    )
    layout = Layout(types, record["table"], tuple((at, label) for at, label in record.get("unread", ())))
    own = record["follows_probabilities"], record.get("own_threshold"), record.get("settings") or sklearn_settings()
    order = record["order"] and tuple(map(tuple, record["order"]))
    return UserRule(model, layout, labels, order, threshold, *own)


def check_own_rule(problem: KeptProblem, record: Mapping[str, Any]) -> None:
    """Refuse a rule that is not the one that the plan was saved with."""
    rule, saved = problem.rule, record["rule"]
    assert isinstance(rule, UserRule)
    if rule.order is not None and not hasattr(rule.model, "predict_proba"):
        raise InputError("This is not the rule that the plan was saved with, which had predict_proba.")
    try:
        probes, decisions = unpacked(saved["probes"]).reshape(-1, len(problem.features)), np.array(saved["decisions"])
        differences = int((rule.decide(probes).outcomes != decisions).sum())
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The rule cannot be checked against the plan: {error}") from None
    if differences:
        raise InputError(
            f"This is not the rule that the plan was saved with: it decides {differences} of {len(probes)} made-up "
            "cases differently. Give that rule, or keep this one and make a new plan."
        )

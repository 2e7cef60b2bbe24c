"""`evaluate` for a kept rule: a population, and a rule for a column, are learned anew without each fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.api.cross_validation import Folding
from unswayed.api.decision import Decision, decision_of
from unswayed.api.described import setting_of
from unswayed.api.keepers.kinds import gives_probabilities, is_column_name, is_own_rule, keeper_of
from unswayed.core.errors import InputError, unknown
from unswayed.core.names import loose
from unswayed.engines.setting import checked_sampling
from unswayed.evaluation.folds import fold_column
from unswayed.evaluation.true_columns import truths_in
from unswayed.tables.frames import is_bare
from unswayed.tables.plain import read_plain
from unswayed.tables.roles import several
from unswayed.tables.rows import Rows, checked_reading
from unswayed.tables.sources import is_path

_OPTIONS = {"ignore": (), "categorical": (), "missing": None, "reading": None}


def kept_folding(rule: Any, table: Any, target: Any, folds: Any, options: dict[str, Any]) -> tuple[Folding, Any]:
    """The `Folding` that keeps the rule without each fold, and any column of folds. `options` are `keep`'s."""
    deciding = {
        name: options.pop(name)
        for name in ("features", "threshold", "labels", "positive", "model", "costs", "seed", "precision")
    }
    for name in options.keys() - _OPTIONS.keys():
        raise unknown("option", name, _OPTIONS, where="for a kept rule")
    options, is_column = _OPTIONS | options, is_column_name(rule)
    if is_column and target is not None and loose(target) != loose(rule):
        raise InputError("A rule that is fitted to a column has that as its target, so give no other.")
    named = None if is_column else target
    reading, ignore = checked_reading(options["reading"]), [*several(options["ignore"]), *several(named)]
    if is_path(table) and is_own_rule(rule):
        table, reading = read_plain(table, reading, options["missing"], options["categorical"], ignore), {}
    frame = Rows(table, reading).whole()
    ignore += several(column := fold_column(frame, folds))
    has_sides = is_column or (deciding["threshold"] is not None and gives_probabilities(rule))
    positive = deciding["positive"] if has_sides else None  # Otherwise it is about the target alone.
    options |= {"ignore": ignore, "reading": reading}
    bands = deciding["threshold"], deciding["labels"]
    keeper = keeper_of(rule, table, deciding["features"], *bands, positive, deciding["model"], **options)
    sampling = checked_sampling(deciding["precision"], deciding["seed"], None)
    costs = keeper.table.priced(deciding["costs"])

    def decision(rows: Any) -> Decision:
        return decision_of(keeper.kept(rows, costs, sampling))

    whole = decision(slice(None))
    truths = truths_in(frame, whole.outcomes, keeper.truth, named, None if named is None else deciding["positive"])
    keeper = replace(keeper, outcomes=whole.outcomes)
    frame = setting_of(whole).frame_of(table) if is_bare(table) else frame
    if is_column and truths is not None:
        frame, truths = frame[truths.is_known], truths.take(truths.is_known)
    classes = np.zeros(len(frame), int) if truths is None else truths.codes
    cells = np.column_stack([keeper.table.values, classes])
    return Folding(frame, classes, truths, np.ones(len(frame)), whole, decision, cells), column

"""`fit`: a pass to see what the columns hold, one each for a tree and for bins that need it, and one to count."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from unswayed.core.errors import InputError, checked_number
from unswayed.core.spelling import options_spelled
from unswayed.networks import Discrete, Network
from unswayed.networks.learning.bins import outcome_cutoffs
from unswayed.networks.learning.families import Parentage, coded, make_families, posterior, statistics
from unswayed.networks.learning.misfit import RowSample, examined
from unswayed.networks.learning.options import GUIDED, Options, checked_options
from unswayed.networks.learning.prevalence import with_prevalence
from unswayed.networks.learning.trees import tree_parents
from unswayed.networks.learning.variables import FittedColumn, make_variable
from unswayed.networks.nodes import without_counts
from unswayed.tables.giveaways import Suspects
from unswayed.tables.judging import LEFT_OUT, judge
from unswayed.tables.rows import Rows
from unswayed.tables.sources import add_each


@options_spelled("reading")
def fit(
    frame: Any,
    target: Any = None,
    *,
    structure: str | Iterable[tuple[Any, Any]] = "naive",
    numeric: str = "bins",
    bins: int | str | Mapping[Any, int | str | Sequence[float]] = "auto",
    prior: float = 1.0,
    prior_size: float | None = None,
    prevalence: float | Mapping[Any, float] | None = None,
    categorical: Iterable[Any] = (),
    ignore: Iterable[Any] = (),
    missing: Any = None,
    states: Mapping[Any, Sequence[Any]] | None = None,
    weights: Any = None,
    reading: Mapping[str, Any] | None = None,
) -> Network:
    """Learn a network, with posterior counts, from a table of cases. Its `notes` say what was made of each column.

    Args:
        frame: A pandas, Polars or Dask frame, a dict of columns, or the path of a file that `read_table` takes.
        target: The column to decide about. A structure given as edges needs none.
        structure: "naive", "tan" (tree-augmented) or a list of (parent, child) pairs.
        numeric: "bins" or "gaussian": what becomes of a column of measurements.
        bins: "auto" for three quantile bins, with one more cut where that clearly tells the classes apart; a number of
            quantile bins; or "outcome" for such cuts alone, without error bars. Or for each column one of these or a
            list of cut-offs.
        prior: A count added to each cell of each table.
        prior_size: Instead of `prior`, the total of a BDe prior, spread evenly over each table.
        prevalence: The classes' true shares, as in {"die": 0.05}, where the table does not show them.
        categorical: Columns to take as categories, whatever they hold.
        ignore: Columns to leave out.
        missing: Further markers of a missing value: for each column, as in {"insulin": 0}, or a list for all.
        states: For each column, all its states in order, with those that the table lacks.
        weights: The name of a column, or one number a row: how many cases each row stands for.
        reading: Options of `read_table` for a file, as in {"decimal": ","}.

    >>> network = fit({"flu": ["yes", "yes", "no", "no"], "fever": ["high", "high", "none", "none"]}, "flu")
    >>> network.variables
    {'flu': ('no', 'yes'), 'fever': ('high', 'none')}
    """
    prior = checked_number("prior", prior, ends="[)")
    if prior_size is not None:
        prior_size = checked_number("prior_size", prior_size, ends="()")
        if prior != 1:
            raise InputError("Give prior (a count for each cell) or prior_size (a total for each table), not both.")
    if prevalence is not None and target is None:
        raise InputError("prevalence needs a target.")
    rows = Rows(frame, reading)
    options = checked_options(
        rows.names,
        rows.title,
        target=target,
        structure=structure,
        numeric=numeric,
        bins=bins,
        categorical=categorical,
        ignore=ignore,
        missing=missing,
        states=states,
        weights=weights,
    )
    variables, notes = _variables(rows, options)
    names = [variable.reader.name for variable in variables]
    families = make_families(variables, _parents(rows, options, variables))
    place = None if options.target is None else names.index(options.target)
    summarise = partial(_summaries, variables=variables, families=families, target=place)
    suspects, sample, *sums = rows.reduce(summarise, add_each, options.weights)
    if place is not None:
        suspects.report([variable.reader for variable in variables], place)
    nodes = [posterior(family, part, variables, prior, prior_size) for family, part in zip(families, sums, strict=True)]
    if place is not None and options.structure == "naive":
        nodes = examined(nodes, place, sample)
    if any(variable.is_overfitted for variable in variables):
        nodes = [without_counts(node) for node in nodes]
    for position, node in enumerate(nodes):
        if node.name == options.target and prevalence is not None and isinstance(node, Discrete):
            nodes[position] = with_prevalence(node, prevalence)
            notes[node.name] = f"{notes[node.name][:-1]}; its shares are fixed by the given prevalence."
        if not options.needs_target and node.name not in options.needed:
            notes[node.name] = f"{notes[node.name][:-1]}; no edge joins it to the rest."
    features = tuple(name for name in names if name != options.target)
    return Network(tuple(nodes), options.target, features, notes=tuple(notes.values()))


def left_out(network: Network) -> list[str]:
    """The columns that, by its notes, a fitted network does without."""
    names = []
    for note in network.notes:
        quoted, is_left_out, _ = note.rpartition(LEFT_OUT)
        with suppress(SyntaxError, ValueError):  # a saved model's notes may have been edited
            names += [str(ast.literal_eval(quoted))] if is_left_out else []
    return names


def _summaries(
    frame: Any, weights: Any, variables: Sequence[FittedColumn], families: Sequence[Parentage], target: int | None
) -> list[Any]:
    """The columns that may give the target away, a sample of the rows, and then each family's statistics."""
    columns = coded(frame, variables)
    readers = [variable.reader for variable in variables]
    suspects = Suspects({}) if target is None else Suspects.of(frame, columns, weights, readers, target)
    return [
        suspects,
        RowSample.of(frame, columns, weights, variables),
        *statistics(columns, weights, variables, families),
    ]


def _variables(rows: Rows, options: Options) -> tuple[list[FittedColumn], dict[str, str]]:
    """The variables in the order of their columns, and a note on every column."""
    columns, notes = judge(rows, options, options.weights)
    by_name, cuts = {column.variable.name: column for column in columns}, {}
    measured = (column for column in columns if not column.variable.states and not column.is_target)
    guided = [column for column in measured if options.bins_of(column.variable.name) in GUIDED]
    if guided and options.target is not None:
        target = make_variable(by_name[options.target], options)[0].reader
        cuts = outcome_cutoffs(rows, options, guided, target) if target.states else {}
    made = {name: make_variable(column, options, cuts.get(name, ())) for name, column in by_name.items()}
    return [variable for variable, _ in made.values()], notes | {name: note for name, (_, note) in made.items()}


def _parents(rows: Rows, options: Options, variables: Sequence[FittedColumn]) -> list[list[int]]:
    """Each variable's parents, by position, under the chosen structure."""
    positions = {variable.reader.name: position for position, variable in enumerate(variables)}
    if isinstance(options.structure, str):
        target = positions[str(options.target)]
        if options.structure == "tan":
            return tree_parents(rows, options.weights, variables, target)
        return [[] if position == target else [target] for position in positions.values()]
    parents: list[list[int]] = [[] for _ in variables]
    for parent, child in options.structure:
        parents[positions[child]].append(positions[parent])
    return parents

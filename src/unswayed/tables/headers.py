"""Which rows at the top of a grid name its columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from unswayed.core.errors import InputError
from unswayed.core.names import clean_name, loose
from unswayed.core.spelling import option
from unswayed.core.values import as_limit, as_number, is_missing, state_key
from unswayed.tables.remarks import list_option

GridRow = tuple[int, Sequence[Any]]  # the number of its line in the file, and its cells

_HEADER_WITHIN = 50
_COMPARED_ROWS, _FEWEST_COMPARED = 200, 5  # the rows that show what a column's cells look like
_LIKE_TO_UNLIKE = 4  # a case may have a rare value or two
_FURTHER_ROWS = 3  # the most that an export puts between the names and the cases
_SURVEYMONKEY = ("response", "open-ended response")  # under a question that has one column
_QUALTRICS = '{"ImportId":'


class FurtherHeadings(InputError):
    """The error that rows under the names seem to be no cases."""


@dataclass(frozen=True)
class Heading:
    """A table's header: the `names` as written, the `rows` that they came from, and any further wording."""

    names: Sequence[Any]
    rows: Sequence[GridRow]
    labels: Sequence[Any] = ()


def is_blank(cells: Iterable[Any]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not any(str(cell).strip() for cell in cells)


def _number(cell: Any) -> float | None:
    """The number in a cell, with either decimal mark, since that is not known yet."""
    text = str(cell).replace(",", ".")
    return as_limit(text) if (number := as_number(text)) is None else number


class _CellsBelow:
    """The cells of one column below a row that may be a heading."""

    def __init__(self, rows: Sequence[GridRow], position: int) -> None:
        self._cells = [cells[position] for _, cells in rows[:_COMPARED_ROWS] if position < len(cells)]

    @cached_property
    def keys(self) -> Counter[str]:
        """How often each value occurs, whatever its spelling."""
        keys: Counter[str] = Counter()
        for cell, count in Counter(map(str, self._cells)).items():
            keys.update({} if is_missing(cell) else {state_key(cell): count})
        return keys

    @cached_property
    def numbers(self) -> list[float]:
        """All its values, if they are all numbers."""
        numbers = [number for key in self.keys if (number := _number(key)) is not None]
        return numbers if len(numbers) == len(self.keys) else []

    def fits(self, cell: Any) -> bool | None:
        """Whether `cell` looks like one more value; None if the column is too short or too varied to tell."""
        if is_missing(cell):
            return None
        if self.numbers and (number := _number(cell)) is not None:
            if number.is_integer() and not any(other.is_integer() for other in self.numbers):
                return None
            low, high = min(self.numbers), max(self.numbers)
            return low - (high - low) - 1 <= number <= high + (high - low) + 1
        if state_key(cell) in self.keys:
            return True
        count = self.keys.total()
        return False if count >= _FEWEST_COMPARED and (self.numbers or 4 * len(self.keys) <= count) else None


def _columns(rows: Sequence[GridRow], width: int) -> list[_CellsBelow]:
    return [_CellsBelow(rows, position) for position in range(width)]


def find_heading(
    sample: list[GridRow], origin: str, header_row: int | None, expected: Collection[str], *, may_part_numbers: bool
) -> Heading:
    """The header among the first rows that are not blank. `expected` names columns that mark it.

    In a file that `may_part_numbers`, a decimal comma would make two cells of one.
    """
    if header_row == 0:
        return Heading([str(number + 1) for number in range(max(len(cells) for _, cells in sample))], [])
    if header_row is not None and sample[0][0] != header_row:
        raise InputError(f"The header cannot be in {origin} {header_row}, which is empty or skipped.")
    for row in sample[:_HEADER_WITHIN] if expected and header_row is None else ():
        if set(expected) <= set(map(loose, row[1])):
            return Heading(row[1], [row])
    if _lacks_row_names(sample, may_part_numbers, is_given=header_row is not None):
        return Heading(["", *sample[0][1]], sample[:1])
    found, rivals = (0, []) if header_row is not None else _likeliest(sample[:_HEADER_WITHIN])
    for top in range(max(found - (2 if rivals else 1), 0), found + 1):
        if heading := _qualtrics(sample[top:]) or _two_tiers(sample[top:]):
            return heading
    line, names = sample[found]
    if rivals:
        raise InputError(
            f"The header could be in {origin} {rivals[0]}, which leaves columns without a name, or in {line}. "
            f"Say which, as in {option('header_row', rivals[0])}."
        )
    if header_row is None:
        rows = [sample[found], *(row for row in sample[found:] if row[1] != names)]
        _refuse_case_as_header(rows, origin)
        _refuse_further_headings(rows, origin)
    return Heading(names, [sample[found]])


def _filled(cells: Sequence[Any]) -> set[int]:
    """The positions of the cells that are not blank."""
    return {position for position, cell in enumerate(cells) if str(cell).strip()}


def _likeliest(top: list[GridRow]) -> tuple[int, list[int]]:
    """The first row that names every column in regular use, and the lines above it that are too full for titles.

    The first column may lack a name, as an index does.
    """
    filled = [_filled(cells) for _, cells in top]
    for at, (_, cells) in enumerate(top[:-1]):  # a title that is merged across the table counts as one cell
        texts = {cells[position] for position in filled[at]}
        if len(texts) > 1 or any(_number(text) is not None for text in texts):
            break
        if len(filled[at]) > 1 and not any(text in later for text in texts for _, later in top[at + 1 :]):
            filled[at] = {min(filled[at])}
    lower = filled[len(top) // 2 :]
    uses = Counter(position for positions in lower for position in positions)
    regular = {position for position, count in uses.items() if 2 * count > len(lower)}
    named, least = set(sorted(regular)[1:]), min(2, max(map(len, filled)))
    found = next((at for at, positions in enumerate(filled) if positions >= named and len(positions) >= least), 0)
    is_like_data = any(_number(cell) is not None for cell in top[found][1])
    most = 1 if is_like_data else max(2, len(filled[found]) // 2)
    return found, [line for (line, _), positions in zip(top[:found], filled, strict=False) if len(positions) > most]


def _lacks_row_names(sample: list[GridRow], may_part_numbers: bool, *, is_given: bool) -> bool:
    """Whether each row starts with a name that has no place in the header, as R's write.table has it."""
    (_, header), *body = sample
    if len(body) < 2 or any(len(cells) != len(header) + 1 for _, cells in body) or len(_filled(header)) < len(header):
        return False
    names = [str(cells[0]) for _, cells in body]
    if len(set(names)) < len(names) or is_blank(cells[-1] for _, cells in body) or len(header) < 2:
        return False
    if is_given or any(_number(cell) is not None for cell in header):
        return is_given
    neighbours = zip(*(pairwise(map(str, cells)) for _, cells in body), strict=True)
    is_split_number = any(all(a.lstrip("-").isdecimal() and b.isdecimal() for a, b in pair) for pair in neighbours)
    return len(body) > 2 and not (may_part_numbers and is_split_number)


def _qualtrics(rows: list[GridRow]) -> Heading | None:
    """The header of a Qualtrics export, if this is one: names, the questions' wording, and identifiers in JSON."""
    for at, (_, cells) in enumerate(rows[1:3], 1):
        if 2 * sum(str(cell).lstrip().startswith(_QUALTRICS) for cell in cells) > len(_filled(cells)):
            return Heading(rows[0][1], rows[: at + 1], rows[1][1] if at == 2 else ())
    return None


def _two_tiers(rows: list[GridRow]) -> Heading | None:
    """A heading over several columns, with their own names below it: merged cells, or SurveyMonkey's questions."""
    if len(rows) < 3:
        return None
    width = max(len(rows[0][1]), len(rows[1][1]))
    upper, lower = ([*map(clean_name, cells), *[""] * width][:width] for _, cells in rows[:2])
    spans = [at for at in range(1, width) if lower[at] and upper[at] in ("", upper[at - 1]) and any(upper[:at])]
    grouped = {at - step for at in spans for step in (0, 1)}
    is_survey = [at for at in range(width) if upper[at] and lower[at].casefold() in _SURVEYMONKEY]
    if not (grouped or is_survey) or len(set(upper) - {""}) < 2:
        return None
    below = _columns(rows[2:], width)
    if not is_survey or any(below[at].fits(lower[at]) for at in is_survey):
        is_merged = all(lower[at] in ("", upper[at]) for at in range(width) if upper[at] and at not in grouped)
        fits = [below[at].fits(lower[at]) for at in sorted(grouped) if len(below[at].keys) > 1 or not is_merged]
        is_spanned = all(upper[at] for at in spans)
        if True in fits or (False not in fits and not (is_merged and upper != lower and is_spanned)):
            return None
        if not (is_merged or is_spanned) or any(
            _number(cell) is not None and at not in grouped for at, cell in enumerate(lower)
        ):
            return None
    names, above, uses = [], "", Counter([*lower, *set(upper) - set(lower)])
    for at in range(width):
        above = upper[at] or above
        if at in grouped and lower[at]:
            is_clear = uses[lower[at]] == 1 and _number(lower[at]) is None
            names.append(lower[at] if is_clear or not above else f"{above} - {lower[at]}")
        else:
            names.append(upper[at] or lower[at])
    return Heading(names, rows[:2])


def _refuse_case_as_header(rows: list[GridRow], origin: str) -> None:
    """Refuse a first row whose cells look like those below it."""
    (line, header), *body = rows
    numbers = [number for cell in header if (number := as_number(cell)) is not None]
    is_numbered = len(numbers) > 2 and numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    is_fractional = 2 * len(numbers) > len(header) and not all(number.is_integer() for number in numbers)
    like = unlike = 0
    for cell, column in zip(header, _columns(body, len(header)), strict=True):
        fits = None if is_fractional or (is_numbered and as_number(cell) is not None) else column.fits(cell)
        if fits is False and column.numbers and _number(cell) is None:
            return
        like += fits is True and (len(column.keys) > 1 or bool(column.numbers))  # a tick box repeats its name
        unlike += fits is False
    is_telling = len(body) >= _FEWEST_COMPARED or len(numbers) == len(header) > 1
    judged = len(_filled(header)) - len(numbers) * is_numbered
    if is_fractional or (is_telling and like > _LIKE_TO_UNLIKE * unlike and 2 * like > judged):
        raise InputError(
            f"{origin} {line} holds values such as {str(header[0])!r}, where the names of the columns should be. Add a "
            f"header, or give {option('header_row', 0)} to number the columns from 1. If these are the names, give "
            f"{option('header_row', line)}."
        )


def _refuse_further_headings(rows: list[GridRow], origin: str) -> None:
    """Refuse units or wording under the names: rows without one cell like those below."""
    width = len(rows[0][1])
    for count in range(_FURTHER_ROWS, 0, -1):
        below = _columns(rows[1 + count :], width)
        if len(rows) > count and all(_is_heading(cells, below) for _, cells in rows[1 : 1 + count]):
            lines = [line for line, _ in rows[1 : 1 + count]]
            first = next(cell for cell in rows[1][1] if not is_missing(cell))
            raise FurtherHeadings(
                f"{origin}{'s' * (count > 1)} {' and '.join(map(str, lines))} {'seem' if count > 1 else 'seems'} to "
                f"continue the header, with {str(first)!r} and nothing like the cells below. If so, give "
                f"{list_option('skip_rows', lines)}; if not, {option('header_row', rows[0][0])}."
            )


def _is_heading(cells: Sequence[Any], below: list[_CellsBelow]) -> bool:
    """Whether a row has no number and no cell like those below, and several that are unlike them."""
    evidence = 0
    for cell, column in zip(cells, below, strict=False):
        if _number(cell) is not None or (fits := column.fits(cell)):
            return False
        evidence += (fits is False) * (2 if column.numbers else 1)
    return evidence > 1

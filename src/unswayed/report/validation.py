"""A validation as one offline page, with what STARD and TRIPOD ask such a study to report."""

import os

from unswayed.core.errors import InputError, checked_text
from unswayed.core.files import checked_destination
from unswayed.evaluation.validation import Validation, figures_of
from unswayed.report import figures
from unswayed.report.page import picture, write_filled


def write_validation(result: Validation, path: str | os.PathLike[str], *, title: str | None = None) -> None:
    """Write what `validate` gave as one .html file that needs no network. It holds no row of the table."""
    if not isinstance(result, Validation):
        raise InputError(f"write_validation takes what validate returns, not a {type(result).__name__}.")
    pictures = {}
    if (curve := result.calibration) and (gains := result.net_benefit):
        pictures["calibration"] = picture(lambda ax: figures.draw_calibration(ax, curve), lambda _: 270)
        pictures["benefit"] = picture(lambda ax: figures.draw_benefit(ax, gains), lambda _: 270)
    write_filled(
        "validation.html",
        checked_destination(path, "report"),
        result=result,
        title=checked_text("title", title) or "Validation" + (f" against {result.target}" if result.target else ""),
        command=None,
        labelled=sum(sum(row.values()) for row in (result.counts or {}).values()),
        is_agreement_qualified=any(note.startswith("Agreement ") for note in result.notes),
        figures_of=figures_of,
        pictures=pictures,
    )

"""docs/commands.md names every command and flag. It, or a page that it links to for a result, names every JSON key."""

import re
from pathlib import Path

import pytest

from unswayed.cli import _COMMANDS

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = (DOCS / "commands.md").read_text(encoding="utf-8")
FIELDS = REFERENCE + "".join(
    (DOCS / page).read_text(encoding="utf-8") for page in ("api.md", "evaluation.md", "error-bars.md")
)


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_flag_is_in_the_reference(cli, name):
    flags = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", cli(name, "--help").out, re.MULTILINE)
    assert f"`{name}`" in REFERENCE and "--json" in flags
    assert [flag for flag in flags if not re.search(rf"`{flag}[ `]", REFERENCE)] == []


NAMED = ("variables", "among", "counts", "decisions", "tests", "groups")  # their keys are the user's own names


def keys(value):
    if isinstance(value, list):
        return {key for item in value for key in keys(item)}
    if isinstance(value, dict):
        return {*value, *(key for name, item in value.items() if name not in NAMED for key in keys(item))}
    return set()


def test_every_key_of_a_check_and_a_validation_is_in_the_reference(cli):
    plan = cli(
        "plan", "cases.csv", "--target", "outcome=ill", "--budget", "2", "--held-out", "30%", "-o", "p.json", "--json"
    )
    found = keys(plan.json) | keys(cli("validate", "p.json", "cases.csv", "--json").json)
    assert [key for key in found if f"`{key}`" not in FIELDS and f'"{key}"' not in FIELDS] == []


@pytest.mark.parametrize(
    "command",
    [
        "select --budget 2 --retune",
        "frontier",
        "assess",
        "query --event swab=yes",
        "plan --stop-at 0.9",
        "evaluate --budget 2 --folds 2",
        "show",
        "export --stop-at 0.9 -o page.html",
        "select --budget 2 --short-form key.csv",
    ],
)
def test_every_key_is_in_the_reference(cli, command):
    found = keys(cli(*command.split(), "cases.csv", "--target", "outcome=ill", "--json").json)
    assert found and [key for key in found if f"`{key}`" not in FIELDS and f'"{key}"' not in FIELDS] == []

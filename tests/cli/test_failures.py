"""Bad input gets one message and the status 2, whatever the terminal or the pipe."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from commands import clinic, without_compiling

import unswayed as us
from unswayed.cli import _COMMANDS

SELECT = "select cases.csv --target outcome=ill --budget 2"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("select nowhere.csv --target outcome=ill --budget 2", "no such file"),
        ("select cases.csv --target outcome=ill", "--budget"),
        ("select cases.csv --budget 2", "--target"),
        ("select cases.csv --target outcome --budget 2", "Its states are 'ill', 'well'"),
        ("select cases.csv --target outcom=ill --budget 2", "Did you mean 'outcome'"),
        ("select cases.csv --target outcome=il --budget 2", "Did you mean 'ill'"),
        ("select cases.csv --target outcome=ill --agreement 95", "at most 1"),
        (f"{SELECT} --threshold 30", "below 1"),
        (f"{SELECT} --threshold nan", "threshold"),
        (f"{SELECT} --threshold 0.5 --stakes 1,4", "not both"),
        (f"{SELECT} --stakes 1:4", "as in 1,4"),
        (f"{SELECT} --stakes 1,x", "'x'"),
        (f"{SELECT} -e swab", "NAME=VALUE"),
        (f"{SELECT} -e swab=maybe", "'maybe'"),
        (f"{SELECT} -e swab=yes -e swab=no", "twice"),
        (f"{SELECT} --require swob", "Did you mean 'swab'"),
        (f"{SELECT} --bins 40,60", "--cutoffs"),
        (f"{SELECT} --bins 5000", "limit is 1,000"),
        (f"{SELECT} --bins age=3 --cutoffs age=50", "Choose one"),
        (f"{SELECT} --cutoffs age=old", "'old'"),
        (f"{SELECT} --missing age", "no marker"),
        (f"{SELECT} --edge swab", "PARENT,CHILD"),
        ("show cases.csv --target outcome --prevalence 0.1", "which class"),
        (f"{SELECT} --sample-size 10", "does not apply"),
        (f"{SELECT} --memory-limit lots", "4GB"),
        (f"{SELECT} --jobs 0", "at least 1"),
        (f"{SELECT} --costs cases.csv", "feature"),
        (f"{SELECT} --accuracies", "--prevalence"),
        ("select model.json --target outcome=ill --budget 2 --bins 4", "already fitted"),
        ("query model.json --event outcome=ill --memory-limit 1", "memory"),
        ("query model.json --event outcom=ill", "Did you mean 'outcome'"),
        ("fit cases.csv --target outcome -o cases.csv", "would replace the input"),
        ("fit cases.csv --target outcome -o link.json", "would replace the input"),
        ("fit cases.csv --target outcome -o new/model.json", "no folder"),
        ("fit cases.csv --target outcome -o .", "folder"),
        ("fit model.json", "convert"),
        ("convert model.json ./model.json", "would replace the input"),
        ("convert model.json model.xdsl", "must end in"),
    ],
)
def test_bad_input(cli, command, words):
    us.save(us.fit("cases.csv", "outcome"), "model.json")
    Path("link.json").symlink_to("cases.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = cli(*command.split(), "--json")
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("Error: ") and run.err.count("\n") == 1 and words in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["choose", f"{SELECT} --budgit 2", f"{SELECT} --seed x", "select"])
def test_bad_usage(cli, command):
    run = cli(*command.split())
    assert (run.status, run.out, run.err.count("Error: ")) == (2, "", 1)


def test_memory_that_runs_out(cli, monkeypatch):
    def greedy(*_, **__):
        raise MemoryError

    monkeypatch.setattr(us.Decision, "select", greedy)
    run = cli(*SELECT.split())
    assert run.status == 2 and run.err.startswith("Error: The memory ran out")


def test_a_warning_is_a_sentence_on_standard_error(cli):
    clinic().assign(patient_id=range(240)).to_csv("cases.csv", index=False)
    run = cli(*SELECT.split(), "--json")
    assert run.json["optimal"]
    assert run.err.startswith("Warning: Column 'patient_id'") and run.err.count("\n") == 1


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_command_has_help(cli, name):
    assert f"  {name} " in cli().out
    assert cli(name, "--help").out.startswith(f"Usage: unswayed {name}")


def python(*arguments, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run([sys.executable, *arguments], env=os.environ | (env or {}), check=False, **options)


@pytest.mark.parametrize(
    ("command", "heavy"),
    [("--help", "numpy pandas numba rich jinja2 msgspec"), (SELECT, "sklearn scipy.stats matplotlib jinja2")],
)
def test_what_is_not_needed_is_not_imported(cli, command, heavy):
    loaded = f"[name for name in {heavy.split()} if name in sys.modules]"
    code = f"import sys, unswayed.cli; unswayed.cli.main({command.split()}); print({loaded})"
    assert python("-c", code).stdout.endswith("\n[]\n")


def test_a_terminal_that_lacks_a_letter(cli):
    clinic(names=["Größe", "体温"]).to_csv("odd.csv", index=False)
    done = python("-m", "unswayed", "show", "odd.csv", "--target", "outcome", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, without_compiling(done.stderr)) == (0, "") and "Gr\\xf6\\xdfe" in done.stdout


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_pipe_that_nobody_reads(cli, unbuffered):
    us.save(us.fit("cases.csv", "outcome"), "model.json")
    reader, writer = os.pipe()
    os.close(reader)
    done = python("-m", "unswayed", "show", "model.json", stdout=writer, env={"PYTHONUNBUFFERED": unbuffered})
    os.close(writer)
    assert (done.returncode, without_compiling(done.stderr)) == (1, "")


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    (tmp_path / "job.py").write_text(
        "from unswayed.cli.terminal import announce_compiling\nfrom unswayed.core.kernels import kernel\n"
        "announce_compiling()\n@kernel\ndef double(x):\n    return 2 * x\nprint(double(1), double(1.5))\n"
    )
    first, second = (python(tmp_path / "job.py") for _ in range(2))
    assert first.stdout == second.stdout == "2 3.0\n"
    assert first.stderr.count("Compiling") == 1 and second.stderr == ""

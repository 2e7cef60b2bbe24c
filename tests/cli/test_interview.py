import io
import sys

import pytest
from commands import clinic

import unswayed as us

pexpect = pytest.importorskip("pexpect")


@pytest.fixture
def plan(cli):
    """Saved as plan.json. It starts with age and then [red]."""
    frame = clinic(names=["[red]", "scan", "fever"])[["outcome", "age", "[red]", "scan", "fever"]]
    plan = us.Decision(us.fit(frame, "outcome"), "outcome", positive="ill").plan(stop_at=0.9, require=["age", "[red]"])
    plan.save("plan.json")
    return plan


@pytest.fixture
def terminal(plan):
    if sys.platform == "win32":
        pytest.skip("pexpect has no terminal on Windows")
    heeds = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # a background job does not
    command = ["-c", f"{heeds}; import sys; from unswayed.cli import main; sys.exit(main())", "interview", "plan.json"]
    child = pexpect.spawn(sys.executable, command, encoding="utf-8", timeout=120, dimensions=(40, 100))
    child.expect(r"age \(a number, .*\)\? ")
    yield child
    child.close(force=True)


def ending(child):
    child.expect(pexpect.EOF)
    child.close()
    assert "Traceback" not in child.before
    return child.exitstatus, child.before


def test_a_whole_dialogue(terminal):
    for answer, *replies in [
        ("undo", "nothing to undo", "age ("),
        ("old", "Unknown state 'old'", "age ("),
        ("80", "95% interval", "SDP", "cost so far 1", "[red] (no or yes)? "),
        ("unavailable", "Going on without [red].", "cost so far 1", "scan ("),
        ("UNDO", "[red] ("),
        ("Yes", "cost so far 2", "Stop. The decision is outcome = ill.", "Press Enter"),
        ("undo", "[red] ("),
        ("yes", "Press Enter"),
    ]:
        terminal.sendline(answer)
        for reply in replies:
            terminal.expect_exact(reply)
    terminal.sendline("")
    status, text = ending(terminal)
    assert status == 0 and "Ended before" not in text


@pytest.mark.parametrize(("key", "expected"), [("d", 0), ("c", 130)])
def test_end_of_input_and_ctrl_c_leave_the_decision_so_far(terminal, key, expected):
    terminal.sendline("80")
    terminal.expect_exact("[red] (no or yes)? ")
    terminal.sendcontrol(key)
    status, text = ending(terminal)
    assert status == expected and "there is no decision. So far the likeliest outcome is outcome = ill." in " ".join(
        text.split()
    )


def test_piped_answers_give_json(cli, plan, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n?\nno\nquit\n"))
    found = cli("interview", "plan.json", "--evidence", "age=80", "--unavailable", "fever", "--json").json
    assert (found["evidence"], found["unavailable"]) == ({"age": "80", "scan": "no"}, ["fever", "[red]"])
    assert (found["next_test"], found["reached"], found["cost"]) == (None, False, 2)


def test_a_state_wins_over_a_command_and_an_impossible_answer_is_asked_again(cli, monkeypatch):
    from unswayed.networks import Discrete, Network

    fault = Discrete("fault", ("yes", "no"), (), [0.4, 0.6])
    us.save(
        Network((fault, Discrete("key", ("undo", "redo", "x"), ("fault",), [[0.9, 0.1, 0], [0.2, 0.8, 0]]))), "m.json"
    )
    monkeypatch.setattr(sys, "stdin", io.StringIO("x\nredo\n/undo\nundo\n"))
    run = cli("interview", "m.json", "--target", "fault=yes", "--json")
    assert "impossible" in run.err and run.json["evidence"] == {"key": "undo"} and run.json["is_positive"]

"""The page in use, by real taps and keys in Chromium: its record, its guards against slips, and its languages.

The page's clock stands still, so a second tap is always as quick as the test says, however slow the machine is.
"""

import csv
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from frozen import answers, protocol_of
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unswayed as us

pytestmark = pytest.mark.usefixtures("frozen_once")
QUICK, CALM = 400, 600  # milliseconds between the taps of a double tap, and between two that are meant
FORMULA = '=HYPERLINK("x"), Zoë; 007'


@cache
def biopsy():
    """A ladder that asks for a measurement, a second that spans more than a power of ten, and then for two codes."""
    rng = np.random.default_rng(0)
    columns = {"size": rng.uniform(50, 250, 400).round(1), "fat": rng.lognormal(4.8, 0.6, 400).round()}
    rows = pd.DataFrame(columns | {"ca": rng.integers(0, 4, 400), "thal": rng.choice([3, 6, 7], 400)})
    rows.loc[0, "fat"] = 1500
    outcomes = np.where(rows["size"] / 50 + rows.ca / 3 + rng.normal(size=400) > 3.5, "malignant", "benign")
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, outcomes)
    return us.keep(model, rows).plan(stop_at=0.95, require=[*rows]).protocol(shape="ladder", held_out=rows[:100])


class Tablet:
    """A page under a finger."""

    def __init__(self, page):
        self.page = page
        page.clock.install(time="2027-03-04T10:00:00")
        page.clock.pause_at("2027-03-04T12:00:00")
        page.reload()

    def __getitem__(self, part):
        return self.page.text_content(f"#{part}")

    def tap(self, selector, times=1):
        """Taps one spot, whatever comes to stand there. The finger slips, so the browser sees no double click."""
        spot = "one => (one.scrollIntoView({block: 'nearest'}), one.getBoundingClientRect().toJSON())"
        box = self.page.eval_on_selector(selector, spot)
        assert box["height"] >= 44, f"{selector} is hidden, or too small for a finger"
        for turn in range(times):
            self.page.touchscreen.tap(box["x"] + 8 + 30 * turn, box["y"] + box["height"] / 2)
            self.page.clock.run_for(QUICK if turn + 1 < times else CALM)

    def choose(self, text, times=1):
        self.tap(f"#choices button:text-is('{text}')", times)

    def enter(self, text, times=1):
        self.page.fill("#number", text)
        self.tap("#next", times)

    def go_to(self, question, row):
        """Answers from the `row` until this question, or else the result, is on the screen."""
        while self.page.is_hidden("#result") and (name := self["question"]) != question:
            if row[name] is None:
                self.tap("#unavailable")
            else:
                (self.enter if self.page.is_visible("#number") else self.choose)(str(row[name]))

    @property
    def is_querying(self):
        return self.page.is_visible("#dialog")

    @property
    def answers(self):
        return dict(
            zip(*(self.page.locator(f"#answers {one}").all_text_contents() for one in (".asked", "b")), strict=True)
        )

    def downloaded(self, folder):
        with self.page.expect_download() as download:
            self.tap("#download")
        download.value.save_as(path := folder / download.value.suggested_filename)
        [row] = csv.DictReader(path.read_text("utf-8-sig").splitlines())
        return path, row


@pytest.fixture
def tablet(opened):
    return lambda protocol, **options: Tablet(opened(protocol.to_html, **options))


USUAL = {"size": 184.6, "fat": 120, "ca": 1, "thal": 6}
LOW, HIGH = dict.fromkeys(answers(1), 0), dict.fromkeys(answers(1), 2)


def test_the_record_has_a_name_a_date_a_total_and_what_was_not_asked(tablet, tmp_path):
    screen = tablet(protocol := protocol_of("ladder"))
    page, case = screen.page, dict.fromkeys(LOW, 3) | {"q6": None}
    page.fill("#name", FORMULA)
    page.clock.set_system_time("2027-03-05T12:00:00")  # The page has stood open overnight.
    screen.go_to(None, case)
    run = protocol.run(case.get)
    unasked = [name for name in case if name not in screen.answers]
    assert screen["outcome"] == run.decision and page.locator("#unasked li").all_inner_texts() == unasked != []
    assert f"Points from {len(run.tests)} of 6 questions{3 * len(run.tests)}" in screen["totals"]

    path, row = screen.downloaded(tmp_path)
    cells = dict.fromkeys(unasked, "") | {name: str(case[name]) for name in run.tests} | {"q6": "(no result)"}
    own = {"name": f"'{FORMULA}", "date": "2027-03-05", "decision": run.decision, "audited": "false"}
    assert row.items() >= (cells | own | {"fingerprint": protocol.fingerprint}).items() and "Zo" not in path.name
    assert row["points"] == str(3 * len(run.tests))
    found = us.validate(protocol, path, by="name")
    assert (found.rows, found.mean_tests, [*found.groups]) == (1, len(screen.answers), [FORMULA])

    (joined := tmp_path / "joined.csv").write_bytes(path.read_bytes() * 3)
    assert us.validate(protocol, joined).rows == 3

    page.evaluate("navigator.clipboard.writeText = async text => { window.copiedText = text; }; 0")
    screen.tap("#copy")
    for line in (FORMULA, "Mar 5, 2027", "q6: Not available", f"Not asked: {unasked[0]}", protocol.fingerprint):
        assert line in page.evaluate("window.copiedText")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
    page.emulate_media(media="print")
    assert page.locator("#case b").all_inner_texts() == [FORMULA, "Mar 5, 2027"] and page.is_hidden("#download")
    stored = "async () => [localStorage.length, sessionStorage.length, document.cookie, location.search, history.state]"
    assert page.evaluate(stored) == [0, 0, "", "", True]


def test_names_and_answers_stay_text_in_the_row_and_come_back(tablet, tmp_path):
    points = {"Date": {"=1+1": 0, 'a, "b"': 1, "N/A": 2}, "@risk": {"-": 0, "+": 3}}
    rows = pd.DataFrame({"Date": [*points["Date"]] * 20, "@risk": ["-", "+"] * 30})
    score = us.Score(points, cutoffs=[3], labels=["=low", "-high"])
    screen = tablet(protocol := us.keep(score, rows).plan(stop_at=1, require=[*rows]).protocol(shape="ladder"))
    screen.page.fill("#date", "2026-12-31")
    screen.go_to(None, {"Date": "=1+1", "@risk": "+"})
    path, row = screen.downloaded(tmp_path)
    cells = {"Date": "'=1+1", "'@risk": "+", "decision": "'-high", "unswayed_date": "2026-12-31", "total": "3"}
    assert row.items() >= cells.items() and screen["totals"] == "Total3"
    assert protocol.apply(path).decision.tolist() == ["-high"] and us.validate(protocol, path).mean_tests == 2
    screen.page.evaluate("void (URL.revokeObjectURL = (address) => (window.revoked = address))")
    screen.page.evaluate("clear()")
    assert screen.page.evaluate("revoked.startsWith('blob:')"), "the browser still holds the last person's record"


def test_the_total_is_the_manuals_mean_prorated_and_gated(tablet, tmp_path):
    rows = answers(600, items=4)
    rows.loc[rows.q1 == 0, "q2"] = 0
    score = us.Score([*rows], cutoffs=[1.5], mean=True, min_answered=3, gates={"q1": {0: ["q2"]}})
    screen = tablet(us.keep(score, rows).plan(stop_at=1, require=["q1", "q3", "q4"]).protocol(shape="ladder"))
    screen.go_to(None, {"q1": 0, "q3": None, "q4": 2})
    assert screen["totals"] == "Mean (prorated from 3 of 4 questions)0.67" and "q2" not in screen.answers
    assert float(screen.downloaded(tmp_path)[1]["total"]) == pytest.approx(2 / 3)
    screen.tap("#answers button:has-text('q4')")
    screen.tap("#unavailable")
    assert [screen[part] for part in ("outcome", "sure")] == ["No result", ""] and "Too few" in screen["unsettled"]
    assert screen["totals"] == "Points from 2 of 4 questions0" and screen.downloaded(tmp_path)[1]["total"] == ""
    screen.tap("#again")
    screen.tap("#yes")
    screen.choose("2")
    estimate, _ = screen.page.evaluate("totalsOf({total: {value: 1.625, lower: 0.75, upper: 2.5}})")
    assert (estimate["label"], estimate["text"]) == ("Estimated mean (likely 0.75 to 2.5)", "1.63")
    assert dict(estimate["cells"]) == {"total": 1.625, "total_lower": 0.75, "total_upper": 2.5}


def test_a_slip_is_queried_and_no_double_tap_or_key_confirms_it(tablet):
    screen = tablet(biopsy())
    for name, slip in [("size", "18.46"), ("size", "1846"), ("size", "260"), ("fat", "1200")]:
        screen.go_to(name, USUAL)
        screen.enter(slip, times=2)
        assert screen.is_querying and screen["query"] == f"Is {slip} right?" and name not in screen.answers
        screen.page.keyboard.press("Enter")
        assert not screen.is_querying and name not in screen.answers and screen.page.input_value("#number") == slip
        screen.page.clock.run_for(CALM)
    screen.page.keyboard.press("Enter")
    screen.tap("#yes")  # as if it had come to stand under the finger
    assert screen.is_querying
    screen.tap("#yes", times=2)
    assert screen.answers["fat"] == "1200" and screen.page.is_hidden("#result") == (len(screen.answers) < 4)
    screen.go_to(None, USUAL)
    assert screen["outcome"] == "malignant"


def test_most_slips_of_the_decimal_mark_are_queried_and_few_true_values(opened):
    page, rng = opened(biopsy().to_html), np.random.default_rng(1)
    queried = "([test, values]) => values.filter(value => doubtOf(test, value)).length / values.length"
    for test, later in enumerate([rng.uniform(50, 250, 500), rng.lognormal(4.8, 0.6, 500)]):
        true, slipped = (page.evaluate(queried, [test, one.tolist()]) for one in (later, np.r_[later * 10, later / 10]))
        assert true < 0.1 and slipped > 0.9


def test_codes_are_buttons_and_any_other_number_is_queried(tablet):
    screen = tablet(biopsy())
    for name, codes, slip in sorted(
        [("thal", "367", "4.2"), ("ca", "0123", "6")], key=lambda one: order().index(one[0])
    ):
        screen.go_to(name, USUAL)
        assert screen.page.locator("#choices button").all_inner_texts() == [*codes] and screen.page.is_hidden("#number")
        screen.tap("#other")
        screen.enter(slip)
        assert screen.is_querying and "; ".join(codes) in screen["reason"]
        screen.tap("#no")
        assert name not in screen.answers


def order():
    return biopsy().run(USUAL.get).tests


def test_a_fraction_of_a_scores_count_is_queried(tablet):
    screen = tablet(protocol_of("points"))
    screen.go_to("stays", {"age": 55, "marker": 3, "change": 0})
    screen.enter("1.2")
    assert screen.is_querying and "whole numbers" in screen["reason"]


def test_a_double_tap_answers_once_and_back_stays_put(tablet):
    screen = tablet(protocol_of("ladder"))
    place = screen.page.locator("#back").bounding_box()
    for count, selector in enumerate(["#choices button >> nth=1", "#unavailable", "#choices button >> nth=2"], start=1):
        screen.tap(selector, times=2)
        assert len(screen.answers) == count and screen.page.locator("#back").bounding_box() == place
    given = screen.answers
    screen.tap("#back", times=2)
    assert screen["count"] == "Question 3"
    screen.tap("#back")
    assert screen["count"] == "Question 2" and screen.answers == given
    assert screen.page.inner_text("#asking [aria-current=true]") == "Not available"


def test_nothing_is_discarded_without_asking(tablet):
    screen, dialogs = tablet(protocol_of("ladder")), []
    page = screen.page
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.dismiss()))
    page.fill("#name", "Ada")
    screen.choose("1")
    screen.choose("2")
    given = screen.answers
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")
    # The browser's Back is the page's own, and at the first question it asks.
    browser_back = "() => new Promise(done => { onpopstate = () => history.state && done(); history.back(); })"
    for count in ("Question 2", "Question 1", "Question 1"):
        assert not screen.is_querying
        page.evaluate(browser_back)
        assert screen["count"] == count
    page.clock.run_for(CALM)
    screen.tap("#no")
    screen.tap("#again", times=2)
    assert screen.is_querying and screen["query"] == "Discard these answers?"
    screen.tap("#no")
    assert (screen.answers, page.input_value("#name"), dialogs) == (given, "Ada", ["beforeunload"])
    screen.tap("#again")
    screen.tap("#yes")
    assert (screen.answers, page.input_value("#name")) == ({}, "")
    page.reload()
    page.evaluate("history.back()")
    page.wait_for_url("about:blank")
    assert dialogs == ["beforeunload"]


@pytest.mark.parametrize("kind", ["ladder", "score"])
def test_a_correction_keeps_the_later_answers_and_they_count(tablet, kind):
    screen = tablet(protocol := protocol_of(kind))
    screen.go_to(None, HIGH)
    before = {name: int(text) for name, text in screen.answers.items()}
    screen.tap("#answers button >> nth=1")
    known = before | {screen["question"]: 0}
    screen.choose("0")
    assert len(before) > 2 and screen.answers == {name: str(code) for name, code in known.items()}
    screen.go_to(None, LOW)
    run = protocol.run(LOW.get, known)
    assert (screen["outcome"], [*screen.answers]) == (run.decision, [*before, *run.tests])


def test_the_keyboard_is_enough_and_its_focus_is_seen(tablet):
    page = (screen := tablet(biopsy(), wording=[{"feature": "size", "text": "size", "unit": "mm"}])).page
    screen.go_to("size", USUAL)
    field = page.get_by_role("textbox", name="size mm")
    assert re.fullmatch(r"usually \d\d\.?\d* to 2\d\d\.?\d*", screen["usual"])
    for text, problem in [("", "Enter a"), ("5x", "Enter a"), ("1,2,3", "Enter a"), ("1,200", "1200 for")]:
        field.fill(text)
        field.press("Enter")
        assert problem in page.get_by_role("alert").inner_text() and "size" not in screen.answers
    field.fill("١٨٤٫٦")
    field.press("Enter")
    while True:
        page.clock.run_for(CALM)
        focused = page.evaluate_handle("document.activeElement")
        look = "one => ['outline', 'borderColor', 'color'].map(part => getComputedStyle(one)[part])"
        with_focus, name = focused.evaluate(look), focused.get_attribute("id")
        assert name in ("number", "question", "outcome")
        focused.evaluate("one => one.blur()")
        assert [
            one
            for one, plain in zip(with_focus, focused.evaluate(look), strict=True)
            if one != plain and "rgba" not in one
        ]
        focused.focus()
        if name == "outcome":
            break
        page.keyboard.type("120") if name == "number" else page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    assert screen.answers["size"] == "184.6 mm" and len(screen.answers) == 4


def test_a_filled_in_template_leaves_no_english_and_numbers_follow_the_language(opened, tablet, tmp_path):
    biopsy().to_wording(path := tmp_path / "words.csv")
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table["text"] = ["ж " + " ".join(re.findall(r"\{\w+\}", english)) for english in table.english]
    table.loc[table.answer == "language", "text"] = "de"
    table.loc[table.answer.str.isdigit(), "text"] = ""
    screen = tablet(biopsy(), wording=table)
    page, texts = screen.page, []
    while page.is_hidden("#result"):
        if page.is_visible("#number"):
            screen.enter("9999,5")
            texts.append(page.inner_text("body"))
            screen.tap("#yes")
        else:
            screen.tap("#choices button")
    screen.tap("#again")
    texts += [page.inner_text("body"), opened(biopsy().to_sheet, wording=table).inner_text("body")]
    for text in texts:
        assert not re.findall(r"[A-Za-z{]|\d\.\d{1,2}\b", text.replace(biopsy().fingerprint, "").replace("04.03.", ""))
    assert "9999,5" in page.locator("#answers b").all_text_contents()
    assert re.search(r"0,\d+ × ж", texts[-1]) and "\xa0%" in texts[-1]


def test_dates_and_time_spans_are_asked_and_read_back(tablet, tmp_path):
    days = pd.Series(pd.date_range("2024-01-01", periods=200, freq="2D"))
    mixed = days.sample(frac=1, random_state=0).reset_index(drop=True)
    moments = mixed + pd.Timedelta("8h30min")
    rows = pd.DataFrame({"day": days, "seen": moments, "sent": moments.dt.tz_localize("UTC"), "wait": mixed - days[0]})

    def rule(table):
        return table.day >= pd.Timestamp("2024-07-01")

    plan = us.keep(rule, rows.assign(spare=np.arange(200) % 2), features=[*rows, "spare"]).plan(
        stop_at=0.9, require=[*rows]
    )
    screen = tablet(protocol := plan.protocol(max_nodes=300))
    offset = pd.Timedelta(minutes=screen.page.evaluate("new Date(2024, 5, 1).getTimezoneOffset()"))
    case = {"day": "2024-12-01", "seen": "2024-06-01T09:15", "sent": "2024-06-01T09:15", "wait": "150,5"}
    screen.go_to("day", case)
    screen.tap("#next")
    assert screen["problem"] == "Enter the whole date."
    screen.go_to(None, case)
    assert (screen.answers["day"], screen.answers["wait"]) == ("Dec 1, 2024", "150.5 days")
    path, row = screen.downloaded(tmp_path)
    assert [pd.Timestamp(row[name]) for name in ("day", "seen")] == [
        pd.Timestamp(case[name]) for name in ("day", "seen")
    ]
    assert pd.Timestamp(row["sent"]) == pd.Timestamp(case["sent"], tz="UTC") + offset
    assert pd.Timedelta(row["wait"]) == pd.Timedelta(days=150.5)
    assert screen["outcome"] == row["decision"] == str(protocol.apply(path).decision[0]) == "True"


def test_a_forced_result_gives_its_reason(tablet):
    screen = tablet(protocol_of("ladder"))
    screen.go_to(None, LOW | {"q6": 3})
    assert (screen["outcome"], screen["forced"]) == ("high", "This answer gives “high”, whatever the total. q6: 3")
    screen.tap("#answers li:first-child button")
    screen.choose("0")
    screen.go_to(None, LOW)
    assert (screen["outcome"], screen["forced"]) == ("low", "")


@pytest.mark.parametrize("is_battery", [False, True])
def test_what_a_corrected_gate_skips_is_marked_and_left_out_of_the_row(tablet, tmp_path, is_battery):
    rows = answers(100, items=3)
    rows["q2"] = rows.q2.where(rows.q1 > 0)
    score = us.Score(
        [*rows], cutoffs=[5], labels=["low", "high"], gates={"q1": {0: ["q2"]}}, forces={"q3": {3: "high"}}
    )
    rule = us.Battery({"use": score, "first": us.Score(["q1"], cutoffs=[2])}) if is_battery else score
    screen = tablet(us.keep(rule, rows).plan(stop_at=1, require=[*rows]).protocol(shape="ladder"))
    screen.go_to(None, {"q1": 1, "q2": 2, "q3": 3})
    assert screen["forced"].endswith("q3: 3")
    for gate, shown, cell in (("0", "2 (does not count: another answer skips this question)", ""), ("1", "2", "2")):
        screen.tap("#answers button:has(.asked:text-is('q1'))")
        screen.choose(gate)
        assert (screen.answers["q2"], screen.downloaded(tmp_path)[1]["q2"]) == (shown, cell)

"""Each format asks and decides as the protocol does, keeps wording as text, and exports what `validate` reads."""

import html
import json
import re
import shutil
import zipfile
from dataclasses import replace
from functools import cache

import batteries
import form_systems
import numpy as np
import pandas as pd
import pytest
from commands import run
from missing_files import applicants, plan_and_protocol
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.api.protocol import frozen_of
from unswayed.api.protocol import protocol_of as with_frozen
from unswayed.core.diagrams import Ladder

pytestmark = pytest.mark.filterwarnings("ignore:.*though a gate skips that", "ignore:.*turned by reverse")

ITEMS = [*"abcde"]
NOT_AVAILABLE = [None, "Not available"]
QUERY = ": Not available?"  # ends the label of the field that follows a measurement left empty
FILES = {"xlsform": "form.xlsx", "fhir": "form.fhir.json", "redcap": "form.csv"}
OPTIONS = {"answers": [0, 1, 2], "labels": ["low", "high"]}
ALERT = {"forces": {"d": {2: "high"}}}
PAST = batteries.past_cases(np.random.default_rng(0))
ROWS = pd.DataFrame(
    np.random.default_rng(1).choice([0, 1, 2, np.nan], (200, 5), p=[0.4, 0.27, 0.25, 0.08]), columns=ITEMS
)


def score(items, cutoff, **options):
    return us.Score([*items], **OPTIONS | {"cutoffs": [cutoff]} | options)


RULES = {
    "sum": lambda: score("abcd", 4, **ALERT),
    "manual": lambda: us.Score(
        [*"abcd"],
        answers=[0, 1, 2],
        cutoffs=[2 / 3, 4 / 3],
        labels=["low", "middle", "high"],
        reverse=["c"],
        mean=True,
        min_answered=3,
        gates={"a": {0: ["b"]}},
        forces={"d": {2: "high"}, "c": {0: "middle"}},
    ),
    "battery": lambda: us.Battery({"mood": score("abc", 3), "sleep": score("de", 2), "alert": score("c", 2)}),
    "any": lambda: us.Battery({"mood": score("abc", 4), "sleep": score("de", 3, **ALERT)}, combine="any"),
    "all": lambda: us.Battery({"mood": score("abc", 2, min_answered=2), "sleep": score("cde", 2)}, combine="all"),
}
LADDERS = [(rule, "ladder") for rule in RULES]
DIAGRAMS = [("sum", "diagram"), ("manual", "diagram"), ("sum", "trunk")]
IN_FULL = [("sum", "ladder"), ("sum", "diagram")]  # The slow engines fill the others with fewer rows.


def frozen(rule, past, shape="ladder", missing=None, **goal):
    """Few made-up cases do, since a form must follow a rough protocol too. A "trunk" ends in several ladders."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_POOL", "_SMALL_POOL"):
            patch.setattr(f"unswayed.policies.freezing.freeze.{name}", 3000)
        plan = uncalibrated(us.keep(rule, past, missing=missing)).plan(**goal or {"stop_at": 0.85})
        return plan.protocol(max_nodes=6) if shape == "trunk" else plan.protocol(shape=shape)


@cache
def protocol_of(rule, shape="ladder"):
    return frozen(RULES[rule](), PAST[ITEMS if rule in ("battery", "any", "all") else ITEMS[:4]], shape)


@pytest.fixture(scope="module")
def javarosa():
    if not (shutil.which("java") and shutil.which("javac")):
        pytest.skip("no XLSForm is filled in JavaRosa: there is no JDK on PATH")
    pytest.importorskip("pyxform", reason="no XLSForm is filled in JavaRosa: pyxform is not installed")
    yield (engine := form_systems.JavaRosa())
    engine.close()


@pytest.fixture(params=FILES)
def system(request):
    return request.param


@pytest.fixture
def fill(system, request, tmp_path):
    """Writes a protocol's form, and fills it with some cases."""
    if system == "fhir":
        pytest.importorskip("fhirpathpy", reason="no Questionnaire is filled: fhirpathpy is not installed")
    engine = request.getfixturevalue("javarosa") if system == "xlsform" else getattr(form_systems, system)

    def filled(protocol, cases, **options):
        getattr(protocol, f"to_{system}")(path := tmp_path / FILES[system], **options)
        return engine(path, cases)

    return filled


def cases_of(rows):
    def answer(value):
        return NOT_AVAILABLE if pd.isna(value) else [value, value if isinstance(value, str) else f"{value:g}"]

    queries = {name + QUERY: NOT_AVAILABLE for name in rows}
    return [{name: answer(value) for name, value in row.items()} | queries for row in rows.to_dict("records")]


def cells_of(record):
    """A record by its columns, with nothing for an empty one."""
    if "resourceType" in record:
        return {item["linkId"]: item["answer"][0].get("valueString") for item in record["item"]}
    return {name: cell for name, cell in record.items() if cell}


def exported(filled, tmp_path):
    """A file of the records: a FHIR Bundle, or a table."""
    records = [one.record for one in filled]
    if "resourceType" in records[0]:
        bundle = {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": one} for one in records]}
        (path := tmp_path / "export.json").write_text(json.dumps(bundle))
    else:
        pd.DataFrame(records).to_csv(path := tmp_path / "export.csv", index=False)
    return path


def assert_follows(protocol, rows, filled):
    """`apply` leaves out a test that was asked for in vain, and gives a likeliest outcome where a form gives none."""
    applied = protocol.apply(rows)
    columns = [name for name in ("mood", "sleep", "alert") if name in applied] or ["decision"]
    for row, one, right in zip(rows.to_dict("records"), filled, applied.to_dict("records"), strict=True):
        cells, asked = cells_of(one.record), [name for name in one.asked if not name.endswith(QUERY)]
        assert [name for name in asked if pd.notna(row[name])] == [n for n in right["tests"] if pd.notna(row[n])], row
        results, rights = [cells.get(name) for name in columns], [right[name] for name in columns]
        if right["reached"]:
            assert results == [None if pd.isna(label) else label for label in rights], row
        else:
            assert None in results and all(own in (None, label) for own, label in zip(results, rights, strict=True)), (
                row
            )
        stored = {name: float(cell.replace("no_result", "inf")) for name, cell in cells.items() if name in row}
        assert stored == {name: np.inf if pd.isna(row[name]) else row[name] for name in asked}
        assert (cells["fingerprint"], cells["audited"]) == (protocol.fingerprint, "0")


@pytest.mark.parametrize(
    ("system", "rule", "shape"),
    [(system, *one) for system in FILES for one in LADDERS + DIAGRAMS * (system != "redcap")],
)
def test_a_form_asks_and_decides_as_the_protocol_does(fill, system, rule, shape):
    protocol = protocol_of(rule, shape)
    rows = ROWS[[*protocol.features]][: 200 if system == "redcap" or (rule, shape) in IN_FULL else 30]
    assert_follows(protocol, rows, filled := fill(protocol, cases_of(rows)))
    assert min(len(one.asked) for one in filled) < len(protocol.features)
    assert all(len({*one.asked}) == len(one.asked) for one in filled)


@pytest.mark.parametrize("system", ["redcap"])
@pytest.mark.parametrize(
    ("seed", "layout", "combine"), [(2, "alert", "all"), (5, "shared", "all"), (7, "total", "any")]
)
def test_a_battery_with_shared_items_and_random_options_is_followed(fill, seed, layout, combine):
    rng = np.random.default_rng(seed)
    battery = batteries.battery_of(batteries.manuals(rng, layout, combine), combine)
    protocol = frozen(battery, batteries.past_cases(rng), stop_at=0.8, require=["d"] * (layout == "shared"))
    assert_follows(protocol, ROWS[:100], fill(protocol, cases_of(ROWS[:100])))


@pytest.mark.parametrize("system", ["fhir"])
def test_a_sum_with_points_for_a_blank_is_followed(fill):
    protocol, rows = plan_and_protocol(is_sum=True)[1], applicants()[:24]
    rows = rows.assign(debt=rows.debt / 5, file=rows.file.mask(rows.index % 3 == 0))
    assert_follows(protocol, rows, fill(protocol, cases_of(rows)))


def test_the_trunk_ends_in_several_ladders():
    assert len({node for node in frozen_of(protocol_of("sum", "trunk")).diagram.nodes if isinstance(node, Ladder)}) > 1


def test_a_measurement_is_typed_and_one_without_points_is_refused(fill, tmp_path):
    key = "feature,answer,points\nage,18..64,0\nage,65..110,2\na,0,0\na,1,1\na,2,2\nb,0,0\nb,1,1\nb,2,2\n"
    (tmp_path / "key.csv").write_text(key)
    rule = us.Score(tmp_path / "key.csv", cutoffs=[3], labels=["low", "high"])
    protocol = frozen(rule, PAST[["a", "b"]].assign(age=np.arange(200) // 3 + 20), missing={"age": [999]})
    rows = ROWS[["a", "b"]][:24].assign(age=[30, 64, 65, 80.5, np.nan, 999] * 4)
    others = pd.DataFrame({"a": 1, "b": 1, "age": [np.nan, 7]})
    *filled, ageless, young = fill(protocol, cases_of(pd.concat([rows, others])))
    assert_follows(protocol, rows.replace(999, np.nan), filled)
    assert [name for name in ageless.asked if "age" in name] == ["age", "age: Not available?"]
    assert "This value is outside the ranges that are scored." in young.notes
    assert "decision" not in cells_of(young.record)


def test_a_number_that_no_past_case_had_takes_a_diagram_to_its_ladder(tmp_path):
    pytest.importorskip("fhirpathpy")
    protocol = frozen(us.Score({"a": 1, "b": 2, "c": 1}, cutoffs=[4], labels=["low", "high"]), PAST, "diagram")
    protocol.to_fhir(path := tmp_path / "form.json")
    rows = pd.DataFrame(np.random.default_rng(3).choice([0, 0, 1, 2, 0.5, 3], (30, 3)), columns=ITEMS[:3])
    assert_follows(protocol, rows, form_systems.fhir(path, cases_of(rows)))


@pytest.mark.parametrize(
    ("system", "rule", "shape"),
    [*((system, rule, "ladder") for system in FILES for rule in ("sum", "battery")), ("fhir", "sum", "diagram")],
)
def test_an_audited_case_has_every_test_and_its_export_is_validated(fill, rule, shape, tmp_path):
    protocol, rows = protocol_of(rule, shape), ROWS[:25].dropna()
    filled = fill(protocol, cases_of(rows), audit=1)
    assert all(sorted(one.asked) == sorted(protocol.features) for one in filled)
    full, column = protocol.predict(rows[[*protocol.features]]), "decision" if rule == "sum" else "mood"
    assert [cells_of(one.record)[column] for one in filled] == full[column].tolist()
    logged, replayed = us.validate(protocol, exported(filled, tmp_path)), us.validate(protocol, rows)
    assert (logged.audited, logged.agreement, logged.mean_tests) == (len(rows), replayed.agreement, replayed.mean_tests)


def test_javarosa_draws_the_share_that_is_audited(javarosa, tmp_path):
    protocol_of("sum").to_xlsform(path := tmp_path / "form.xlsx", audit=0.25)
    filled = javarosa(path, cases_of(ROWS[:1].fillna(0) * 0) * 200)
    audited = [one.record["audited"] == "1" for one in filled]
    assert 13 < sum(audited) < 87  # which is six standard deviations, since JavaRosa takes no seed
    assert audited == [len(one.asked) == 4 for one in filled]


def test_redcap_draws_the_share_that_is_audited_from_any_few_minutes(tmp_path):
    protocol_of("sum").to_redcap(path := tmp_path / "form.csv", audit=0.1)
    form, [case] = form_systems.Instrument(path), cases_of(ROWS[:1].fillna(0) * 0)
    filled = [form.fill(case, f"2027-01-02 09:{at // 60:02}:{at % 60:02}") for at in range(300)]
    audited = [one.record["audited"] == "1" for one in filled]
    assert 27 <= sum(audited) <= 33 and audited == [len(one.asked) == 4 for one in filled]


def test_fhir_draws_the_share_that_is_audited_from_the_clock(tmp_path):
    fhirpathpy, models = pytest.importorskip("fhirpathpy"), pytest.importorskip("fhirpathpy.models").models
    protocol_of("sum").to_fhir(path := tmp_path / "form.json", audit=0.1)
    form, [case] = form_systems.Renderer(path), cases_of(ROWS[:1].fillna(0) * 0)
    expression = (first := form.form["item"][0])["extension"][1]["valueExpression"]["expression"]
    assert 0 <= fhirpathpy.evaluate({}, expression, {"resource": {}})[0] < 1
    draw = fhirpathpy.compile(expression.replace("now()", "%now"), models["r4"])
    draws = [draw({}, {"resource": {}, "now": f"2027-01-02T09:30:00.{at:03}+01:00"})[0] for at in range(300)]
    assert 27 <= sum(own < 0.1 for own in draws) <= 33
    asked = [len(form.fill(case, {first["linkId"]: {"valueDecimal": own}}).asked) for own in (0.09, 0.11)]
    assert asked[0] == 4 > asked[1]
    response = form.response({first["linkId"]: {"valueDecimal": draws[1]}})
    assert draw(response, {"resource": response, "now": "2027-01-02T09:30:00.002+01:00"}) == [draws[1]] != [draws[2]]


def test_a_form_waits_for_each_answer_and_ignores_those_that_a_correction_hid(tmp_path):
    (protocol := protocol_of("sum")).to_redcap(path := tmp_path / "form.csv")
    form, case = form_systems.Instrument(path), dict.fromkeys(ITEMS, (0, "0"))
    waiting = form.fill(dict.fromkeys(ITEMS, (None, "")))
    assert (waiting.asked, waiting.record["decision"], len(waiting.notes)) == (["d"], "", 1)
    last = [row[0] for row in form.rows if row[3] == "radio"][-1]
    corrected = form.fill(case, kept={last: "2"})
    assert corrected.record | {last: ""} == form.fill(case).record
    with pytest.warns(us.InputWarning, match="1 of 2 rows are left out: they hold no finished form"):
        assert us.validate(protocol, [waiting.record, corrected.record]).rows == 1


NAMES = ["meta", "2nd item", "Größe", "GROSSE", "сон", "decision"]
WORDS = ["not at all", 'it\'s "bad", | very']
TEXTS = [
    '=1+1 "so" it\'s',
    "Costs ${meta} or ${x}?",
    "[x] {x} [record_id] [a](http://b)",
    "<b>bold</b> <span style='color:red'>red</span> &amp; 1<2",
    "# *a* _b_ \\n instance('x')/root",
    "@HIDDEN - a",
]
ACTIVE = {  # what each system acts on
    "xlsform": r"\$\{|<[A-Za-z/]|&\w+;|\]\(|(?<!\\)[*_#]|^[=@]",
    "fhir": "(?!)",
    "redcap": r"[\[{]\w|<|&(?!lt;)\w+;|\\n|^[=@]",
}


@cache
def odd_protocol():
    past = pd.DataFrame(np.take(WORDS, np.random.default_rng(2).integers(2, size=(200, 6))), columns=NAMES)
    return frozen(us.Score(NAMES, answers=WORDS, cutoffs=[3]), past, stop_at=1), past[:12]


def shown(text, system):
    """A label as the system's client shows it."""
    plain = {"xlsform": re.sub(r"\\(.)", r"\1", text), "redcap": html.unescape(text)}.get(system, text)
    return plain.replace("\u2060", "").replace("∣", "|")


def labels_in(path, system):
    if system == "fhir":
        items = json.loads(path.read_text("utf-8"))["item"]
        return [item["text"] for item in items] + [
            one["valueCoding"]["display"] for item in items for one in item.get("answerOption", ())
        ]
    if system == "xlsform":
        sheets = pd.read_excel(path, None, dtype=str)
        return [*sheets["survey"].label.dropna(), *sheets["choices"].label]
    rows = [row for row in form_systems.Instrument(path).rows if row[3] in ("radio", "descriptive")]
    return [row[4] for row in rows] + [one.split(", ", 1)[1] for row in rows if row[5] for one in row[5].split(" | ")]


def test_wording_stays_text_and_any_names_come_back(fill, system, tmp_path):
    protocol, rows = odd_protocol()
    wording = {"feature": [*NAMES, "(outcome)"], "answer": [None] * 6 + [">=3"], "text": [*TEXTS, TEXTS[1]]}
    getattr(protocol, f"to_{system}")(path := tmp_path / FILES[system], wording=wording)
    labels = {shown(label, system): label for label in labels_in(path, system)}
    assert {*TEXTS, *WORDS, f"Result: {TEXTS[1]}"} <= {*labels}
    assert not [label for label in labels.values() if re.search(ACTIVE[system], label)]
    cases = [{labels[text]: [None, labels[word]] for text, word in zip(TEXTS, row, strict=True)} for row in rows.values]
    filled, applied = fill(protocol, cases, wording=wording, title=TEXTS[1]), protocol.apply(rows)
    assert [tuple(NAMES[TEXTS.index(shown(text, system))] for text in one.asked) for one in filled] == [*applied.tests]
    assert [labels[f"Result: {TEXTS[1]}"] in one.notes for one in filled] == [*(applied.decision == ">=3")]
    logged = us.validate(protocol, exported(fill(protocol, cases, wording=wording, audit=1), tmp_path))
    assert (logged.audited, logged.mean_tests) == (12, applied.tests.map(len).mean())
    assert logged.changes[">=3"] == {"<3": 0, ">=3": (applied.decision == ">=3").sum()}


@pytest.mark.filterwarnings("ignore:.*columns of the same name")
@pytest.mark.parametrize("system", ["xlsform", "redcap"])
def test_an_export_by_labels_is_read_as_one_by_names(fill, system, tmp_path):
    """By default KoboToolbox heads a column with its label, if it has one, and parts cells with semicolons."""
    protocol = protocol_of("sum")
    filled, path = fill(protocol, cases_of(ROWS[:40])), tmp_path / FILES[system]
    table = pd.read_excel(path)[["name", "label"]] if system == "xlsform" else pd.read_csv(path).iloc[:, [0, 4]]
    labels = dict(table.dropna().values)
    records = pd.DataFrame([one.record for one in filled])
    asking = [name for name in records if name.startswith("unswayed_ask")]
    records[asking] = records[asking].replace({"0": "Never"})
    records.rename(columns=labels).assign(_id=range(40)).to_csv(tmp_path / "labels.csv", sep=";", index=False)
    by_labels, by_names = (
        us.validate(protocol, file) for file in (tmp_path / "labels.csv", exported(filled, tmp_path))
    )
    assert by_labels.to_dict() == by_names.to_dict()
    assert by_names.mean_tests == np.mean([len(one.asked) for one in filled])


@pytest.mark.filterwarnings("ignore:1 of 6 responses are left out")
def test_responses_are_read_from_a_bundle_lines_or_dicts(tmp_path, capsys):
    pytest.importorskip("fhirpathpy")
    (protocol := protocol_of("sum")).to_fhir(path := tmp_path / "form.json")
    filled = form_systems.fhir(path, cases_of(ROWS.dropna()[:5]))
    responses = [one.record for one in filled]
    others = [{"resourceType": "Patient"}, responses[0] | {"status": "entered-in-error"}]
    (lines := tmp_path / "export.ndjson").write_text("".join(json.dumps(one) + "\n" for one in others + responses))
    protocol.save(saved := tmp_path / "protocol.json")
    found = [run(capsys, "validate", saved, file, "--json").json for file in (lines, exported(filled, tmp_path))]
    assert found[0] == found[1] and found[0]["rows"] == us.validate(protocol, responses).rows == 5
    assert us.validate(protocol, responses[0]).rows == 1
    assert "no QuestionnaireResponse" in run(capsys, "validate", saved, path).err
    assert "holds no FHIR resource" in run(capsys, "validate", saved, saved).err
    with pytest.raises(us.InputError, match="linkId"):
        us.validate(protocol, responses[0] | {"item": [{}]})
    with pytest.raises(us.InputError, match="This is the log of the protocol"):
        us.validate(protocol_of("manual"), responses)


def record_of(answer="0", decision="low"):
    """What a form of the rule "sum" stores for an audited case."""
    own = {"decision": decision, "audited": "1", "fingerprint": protocol_of("sum").fingerprint}
    return dict.fromkeys("abcd", answer) | own | {"unswayed_finished": "1"}


def response_of(record, **fields):
    items = [{"linkId": name, "answer": [{"valueString": cell}]} for name, cell in record.items()]
    return {"resourceType": "QuestionnaireResponse", "status": "completed", "item": items} | fields


def bundle_of(kind, responses, **fields):
    entries = [{"resource": one} if "resourceType" in one else one for one in responses]
    return {"resourceType": "Bundle", "type": kind, "entry": entries} | fields


def decisions_in(export):
    groups = us.validate(protocol_of("sum"), export, by="decision").groups
    return {decision: group.rows for decision, group in groups.items()}


@pytest.mark.parametrize(
    ("column", "reviews"),
    [
        ("ReviewState", ["rejected", "approved", "hasIssues", ""]),
        ("_validation_status", ["Not Approved", "Approved", "On Hold", ""]),
        ("_validation_status", ["validation_status_not_approved", "validation_status_approved", "", ""]),
    ],
)
def test_a_record_that_was_rejected_in_review_is_left_out(column, reviews, tmp_path):
    table = pd.DataFrame([record_of("2", "high")] * 2 + [record_of()] * 2).assign(**{column: reviews})
    table.to_csv(path := tmp_path / "export.csv", index=False)
    with pytest.warns(us.InputWarning, match="1 of 4 rows are left out: they were rejected"):
        assert decisions_in(path) == {"high": 1, "low": 2}


def test_only_the_latest_version_of_a_response_counts_and_only_if_it_is_final():
    old, new = response_of(record_of(), id="a"), response_of(record_of("2", "high"), id="a")
    numbered = [old | {"meta": {"versionId": "9"}}, new | {"meta": {"versionId": "10"}}]
    times = "2027-01-02T10:00:00+02:00", "2027-01-02T09:00:00.5Z"
    dated = [one | {"meta": {"lastUpdated": time}} for one, time in zip((old, new), times, strict=True)]
    deletion = {"request": {"method": "DELETE", "url": "QuestionnaireResponse/b/_history/2"}}
    for export in (
        bundle_of("history", [new, old]),
        [bundle_of("history", [new]), bundle_of("history", [old])],
        bundle_of("history", numbered),
        dated[::-1],
        bundle_of("history", [deletion, new, old | {"id": "b"}]),
        bundle_of("history", [old | {"id": "b", "status": "entered-in-error"}, new, old | {"id": "b"}]),
        [
            old | {"id": "b", "status": "in-progress"},
            old | {"id": "c", "status": "stopped"},
            new | {"status": "amended"},
        ],
    ):
        with pytest.warns(us.InputWarning, match="responses are left out"):
            assert decisions_in(export) == {"high": 1}
    servers = [{"fullUrl": f"https://{site}.example/QuestionnaireResponse/a", "resource": old} for site in "xy"]
    assert decisions_in(bundle_of("collection", servers)) == {"low": 2}
    with pytest.raises(us.InputError, match="in progress, stopped"):
        decisions_in(old | {"status": "stopped"})


def test_a_search_needs_all_its_pages():
    first = bundle_of("searchset", [response_of(record_of())], link=[{"relation": "next", "url": "page2"}])
    last = bundle_of("searchset", [response_of(record_of())], total=3)
    for part in (first, last, [first, last]):
        with pytest.raises(us.InputError, match="give all the pages"):
            decisions_in(part)
    assert decisions_in([first, first, last]) == {"low": 3}


def test_an_export_that_cannot_be_read_is_told_what_it_needs(tmp_path):
    with pytest.raises(us.InputError, match="no column 'unswayed_finished'"):
        decisions_in(pd.DataFrame([record_of() | {"a": "no_result"}]).drop(columns="unswayed_finished"))
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("export.csv", pd.DataFrame([record_of()]).to_csv(index=False))
    with pytest.raises(us.InputError, match="Unzip it"):
        decisions_in(tmp_path / "export.zip")


def test_a_version_follows_the_content_of_a_form(tmp_path):
    settings, urls = [], []
    for options in (
        {},
        {},
        {"audit": 0.1},
        {"audit": 0.2},
        {"title": "New"},
        {"wording": {"feature": ["a"], "text": ["A?"]}},
    ):
        protocol_of("sum").to_xlsform(tmp_path / "form.xlsx", **options)
        protocol_of("sum").to_fhir(tmp_path / "form.json", **options)
        settings.append(pd.read_excel(tmp_path / "form.xlsx", "settings", dtype=str).iloc[0])
        urls.append(json.loads((tmp_path / "form.json").read_text("utf-8"))["url"])
    assert len({one.form_id for one in settings}) == 1
    for versions in ([one.version for one in settings], urls):
        assert versions[0] == versions[1] and len({*versions}) == 5


def test_redcap_asks_for_no_name_as_the_id_of_a_record(tmp_path):
    protocol_of("sum").to_redcap(path := tmp_path / "form.csv")
    assert form_systems.Instrument(path).rows[0][:5] == ["record_id", "protocol", "", "text", "Record ID"]


def test_what_a_format_cannot_hold_is_refused_with_what_it_can(tmp_path, monkeypatch):
    with pytest.raises(us.InputError, match=r"REDCap asks in one fixed order.*shape='ladder'"):
        protocol_of("sum", "diagram").to_redcap(tmp_path / "form.csv")
    estimating = frozen(RULES["sum"](), PAST, "diagram", stop_at=0.8, within=2)
    for system, name in FILES.items():
        with pytest.raises(us.InputError, match="cannot estimate a total"):
            getattr(estimating, f"to_{system}")(tmp_path / name)
    with pytest.raises(us.InputError, match="no exact sum"):
        own = frozen_of(protocol_of("sum", "diagram"))
        with_frozen(replace(own, diagram=replace(own.diagram, total=None))).to_fhir(tmp_path / "form.json")
    with pytest.raises(us.InputError, match="audit"):
        protocol_of("sum").to_fhir(tmp_path / "form.json", audit=5)
    monkeypatch.setattr("unswayed.exports.forms.form.MOST_FIELDS", 20)
    with pytest.raises(us.TooLarge, match=r"too large for a form.*shape='ladder'"):
        protocol_of("sum", "diagram").to_xlsform(tmp_path / "form.xlsx")
    with pytest.raises(us.TooLarge, match="Require those items"):
        protocol_of("battery").to_xlsform(tmp_path / "form.xlsx")
    assert not [*tmp_path.iterdir()]


def test_the_command_writes_each_form_by_its_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    outputs = [part for name in reversed(FILES.values()) for part in ("-o", name)]
    protocol_of("sum", "diagram").save("diagram.json")
    assert "--shape ladder" in run(capsys, "export", "diagram.json", *outputs).err
    assert "--audit is for a form" in run(capsys, "export", "diagram.json", "-o", "page.html", "--audit", 0.1).err
    assert [path.name for path in tmp_path.iterdir()] == ["diagram.json"]
    (protocol := protocol_of("sum")).save("ladder.json")
    assert run(capsys, "export", "ladder.json", *outputs, "--audit", 0.1, "--title", "Intake").status == 0
    for system, name in FILES.items():
        getattr(protocol, f"to_{system}")(own := tmp_path / f"own-{name}", audit=0.1, title="Intake")
        if system == "xlsform":
            assert pd.read_excel(own).equals(pd.read_excel(name))
        else:
            assert own.read_bytes() == (tmp_path / name).read_bytes()

"""The same rows give the same model, however they arrive."""

import dataclasses

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unswayed import InputError, fit, read_table
from unswayed.core.values import is_missing, state_name
from unswayed.tables import delimited, packed, profiles, rows

CELLS = [
    "",
    " ",
    "1",
    "0.1",
    " 2 ",
    "?",
    "NA",
    "n/a",
    "None",
    "TRUE",
    "a",
    '"a,b"',
    '"1,200"',
    '"x\ny"',
    '5"',
    '""',
    "#",
]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 4000)
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 5000)
    monkeypatch.setattr(packed, "PIECE_CELLS", 700)
    monkeypatch.setattr(profiles, "EXACT_NUMBERS", 250)


@pytest.fixture(scope="module")
def frame():
    rng, size = np.random.default_rng(0), 600
    y = rng.integers(2, size=size)
    level = rng.normal(y)
    columns = {
        "level": np.round(50 + 10 * level, 6),
        "y": np.array(["no", "yes"])[y],
        "age": np.where(rng.random(size) < 0.1, np.nan, np.round(rng.normal(60 + 8 * level, 9))),
        "rash": [*rng.choice(["None", "mild", "Mild", "?"], size - 1), "rare"],
        "grade": rng.integers(1, 4, size) + y,
        "n": rng.integers(0, 3, size) / 2,
    }
    return pd.DataFrame(columns)


def assert_same(first, second):
    assert (first.notes, first.features) == (second.notes, second.features)
    for mine, theirs in zip(first.nodes, second.nodes, strict=True):
        for field in dataclasses.fields(mine):
            left, right = getattr(mine, field.name), getattr(theirs, field.name)
            if isinstance(left, np.ndarray):
                np.testing.assert_allclose(left, right, rtol=1e-10)
            else:
                assert left == right


@pytest.mark.parametrize("options", [{}, {"structure": "tan", "numeric": "gaussian", "weights": "n"}])
@pytest.mark.parametrize("kind", ["shuffled", "polars", "dask", "csv", "quoted", "german", "untidy", "xlsx", "parquet"])
def test_every_source_gives_the_same_model(frame, tmp_path, kind, options):
    source = tmp_path / f"cases.{kind if kind in ('xlsx', 'parquet') else 'csv'}"
    match kind:
        case "shuffled":
            source = frame.sample(frac=1, random_state=0)
        case "polars":
            source = pl.from_pandas(frame)
        case "dask":
            source = dd.concat([dd.from_pandas(frame.iloc[:0], 1), dd.from_pandas(frame, 4)])
        case "csv":
            frame.to_csv(source, index=False)
        case "quoted":
            frame.to_csv(source, index=False, quoting=1, na_rep="NA")
        case "german":
            frame.to_csv(source, index=False, sep=";", decimal=",", lineterminator="\r\n")
        case "untidy":
            lines = frame.to_csv(index=False).splitlines(keepends=True)
            lines[200] += ",,,,,\n"
            lines[350] += lines[0]
            lines[500] += "\n"
            source.write_text("Title\n\n" + "".join(lines))
        case "xlsx":
            frame.to_excel(source, index=False)
        case "parquet":
            frame.to_parquet(source)
    assert_same(fit(source, "y", **options), fit(frame, "y", **options))


def test_a_large_frame_is_taken_in_slices(frame, monkeypatch):
    large = pd.concat([frame] * 8)
    whole = fit(large, "y", structure="tan")
    monkeypatch.setattr(rows, "PIECE_CELLS", 1)
    assert_same(fit(large, "y", structure="tan"), whole)


def test_plain_blocks_take_the_compiled_parser_and_keep_their_lines(frame, tmp_path):
    path, frame = tmp_path / "cases.csv", frame.assign(level=frame["level"] / 7)  # all 17 digits
    frame.to_csv(path, index=False)
    pieces = list(rows.TableFile(path).pieces())
    assert len(pieces) > 3
    assert all(piece["level"].dtype == float for piece in pieces)
    pd.testing.assert_series_equal(pd.concat(pieces)["level"], frame["level"].set_axis(range(2, 602)), check_exact=True)


@pytest.mark.parametrize(("line", "message"), [("high,no,1,mild,1,1", "has 'high'"), ("1,no,1,a,b,1,1", "has 7 cells")])
def test_a_fault_late_in_a_file_is_found(frame, tmp_path, line, message):
    (tmp_path / "cases.csv").write_text(frame.to_csv(index=False) + line)
    with pytest.raises(InputError, match=f"line 602 {message}"):
        fit(tmp_path / "cases.csv", "y")


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3).map(",".join), max_size=6), st.integers(1, 60))
def test_the_compiled_parser_agrees_with_the_careful_one(tmp_path, monkeypatch, lines, block):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 20)
    monkeypatch.setattr(delimited, "_MEASURED_FROM", 3)
    path = tmp_path / "cases.csv"
    path.write_text("a,b,c,\n1.5,x,y,\n2,x,y,\n3,x,y,\n" + "".join(f"{line},\n" for line in lines))

    def cells(frames):
        return [
            (line, [None if is_missing(cell) else state_name(cell) for cell in row])
            for frame in frames
            for line, *row in frame.itertuples()
        ]

    file = rows.TableFile(path)
    assert cells(file.pieces()) == cells([file.whole().values])


def test_reading_options(frame, tmp_path):
    frame.rename(columns={"age": "Größe"}).to_csv(tmp_path / "cases.csv", index=False, encoding="cp1252")
    assert "Größe" in fit(tmp_path / "cases.csv", "y", reading={"encoding": "cp1252"}).features


@pytest.mark.parametrize("offset", [0, 1e9, -1e9])
def test_approximate_quantiles_are_close_and_say_so(monkeypatch, offset):
    monkeypatch.setattr(profiles, "EXACT_NUMBERS", 20_000)
    values = np.append(np.random.default_rng(0).normal(offset, size=99_999), 1e200)
    network = fit({"y": np.arange(100_000) % 2, "x": values}, "y")
    assert "approximate quantiles" in network.notes[1]
    assert [(values < cutoff).mean() for cutoff in network.nodes[1].cutoffs] == pytest.approx([1 / 3, 2 / 3], abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "target", "features"),
    [
        ("bupa", "selector", 6),
        ("chess", "result", 36),
        ("heart", "disease", 13),
        ("hepatitis", "outcome", 19),
        ("mushroom", "edibility", 22),
        ("pima", "diabetes", 8),
        ("voting", "party", 16),
    ],
)
def test_real_tables_keep_every_column(shared, monkeypatch, name, target, features):
    monkeypatch.undo()
    path = shared / f"data/tables/{name}.csv"
    network = fit(path, target)
    assert len(network.features) == features
    assert_same(network, fit(read_table(path), target))
    assert_same(network, fit(pd.read_csv(path), target))

"""Text into rows, in blocks of any size."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unswayed import InputError, InputWarning, fit, read_table
from unswayed.tables import delimited, read_written
from unswayed.tables.sources import TableFile

CELLS = st.text('ab1 ,;"\n\x01é', max_size=4).filter(lambda cell: ' "' not in f'{cell}"') | st.just("TRUE")


def written(rows, delimiter):
    csv.writer(stream := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
    return stream.getvalue()


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
@given(st.lists(st.lists(CELLS, min_size=1, max_size=3), max_size=8), st.sampled_from(",;\t¦"), st.integers(1, 40))
def test_rows_and_their_lines(tmp_path, monkeypatch, rows, delimiter, block):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    text = written([["x", "y", "z"], ["1", "2", "3"], *rows], delimiter)
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    reader, expected, line = csv.reader(io.StringIO(text), delimiter=delimiter), [], 1
    for cells in reader:
        expected += [(line, *[*cells, "", ""][:3])] * bool("".join(cells).strip())
        line = reader.line_num + 1
    found = read_written(tmp_path / "a.csv", delimiter=delimiter, decimal=".", header_row=1).cells
    assert list(found.itertuples(name=None)) == expected[1:]


@pytest.mark.parametrize("top", ["word", "TRUE", "1.5"])
def test_truth_values_stay_as_written_whatever_the_top_of_the_file_holds(tmp_path, monkeypatch, top):
    for name, value in {"_BLOCK_CHARACTERS": 1, "_SAMPLE_CHARACTERS": 10, "_MEASURED_FROM": 1 + (top != "1.5")}.items():
        monkeypatch.setattr(delimited, name, value)
    (tmp_path / "a.csv").write_text("a,b\n" + f"{top},x\n" * 3 + "TRUE,x\n")
    assert [*TableFile(tmp_path / "a.csv", header_row=1).pieces()][-1]["a"].tolist() == ["TRUE"]


def test_a_short_row_is_seen_beside_a_quoted_delimiter(tmp_path):
    (tmp_path / "a.csv").write_text('a,b,c\n1,"x,y",\n2,z,3\n3,w\n4,v,5\n')
    with pytest.warns(InputWarning, match="line 4 has only 2 of 3"):
        read_table(tmp_path / "a.csv")


def test_a_very_long_cell_is_read(tmp_path):
    (tmp_path / "a.csv").write_text(f"a,b\n1,{'x' * 200_000}\n2,y\n")
    assert read_table(tmp_path / "a.csv")["b"].str.len().tolist() == [200_000, 1]


def test_the_index_that_dask_writes_is_no_column(tmp_path):
    import dask.dataframe as dd

    dd.from_pandas(pd.DataFrame({"a": [1, 2]}, [5, 9]), 1).to_parquet(tmp_path)
    assert read_table(tmp_path / "part.0.parquet").to_dict("list") == {"a": [1, 2]}


@pytest.mark.parametrize("block", [1, 7, 50, 10**6])
def test_rows_of_many_lines_in_any_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    rows = [[str(number), "x\n" * number + "y"] for number in (3, 40, 0, 1, 1, 1)]
    (tmp_path / "a.csv").write_text(written([["n", "note\nof two lines"], *rows], ","))
    cells = read_written(tmp_path / "a.csv").cells
    assert (cells.to_numpy().tolist(), cells.index.tolist()) == (rows, [3, 7, 48, 49, 51, 53])


def test_a_stray_quote_in_a_long_file_is_placed(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,x\n" * 3000 + '2,"y\n' + '3,"z"\n' * 3000)
    with pytest.raises(InputError, match="line 3002 opens a quote"):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize("where", ["memory", "disk", "nowhere"])
def test_a_file_is_parsed_once_if_there_is_room(tmp_path, monkeypatch, where):
    frame = pd.DataFrame({"y": [0, 1] * 50, "a": [0, 1, 1, 2, 0] * 20, "b": ["u", "u", "v", "w"] * 25})
    frame.to_csv(tmp_path / "a.csv", index=False)
    passes, frames = [], delimited.Delimited.frames
    monkeypatch.setattr(delimited.Delimited, "frames", lambda *given, **how: passes.append(1) or frames(*given, **how))
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 150)
    if where != "memory":
        monkeypatch.setattr("unswayed.tables.rows._KEPT_BYTES", 2000)
    if where == "nowhere":
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    found, expected = (fit(source, "y", structure="tan") for source in (tmp_path / "a.csv", frame))
    assert [node.table.tolist() for node in found.nodes] == [node.table.tolist() for node in expected.nodes]
    assert len(passes) == (3 if where == "nowhere" else 1)

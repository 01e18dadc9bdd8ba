import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsclf
from tsclf import InputError
from tsclf.io.formats.cells import (
    CellError,
    classify_column,
    count_samples,
    parse_number_lists,
    parse_numbers,
)
from tsclf.io.formats.skipping import SkipCounts

HEADER = "id,time,x,label\n"
COUNT = 120
ROWS = [f"s{row // 10},{row % 10},{row}.5,{'uv'[row // 10 % 2]}\n" for row in range(COUNT)]
FIRST, SECOND = "".join(ROWS[:100]), "".join(ROWS[100:])
BODY = FIRST + SECOND
CLEAN = {
    "id": [f"s{row // 10}" for row in range(COUNT)],
    "time": [row % 10 for row in range(COUNT)],
    "x": [row + 0.5 for row in range(COUNT)],
    "label": ["uv"[row // 10 % 2] for row in range(COUNT)],
}
TOP = "Logger 7\n" + HEADER + ",s,m/s2,\n"

# Each text has the expected number of skipped lines.
EXPORTS = {
    "units": (HEADER + ",s,m/s2,\n" + BODY, 1),
    "units in brackets": (HEADER + "[-],[s],[furlong],[-]\n" + BODY, 1),
    "dashes for units": (HEADER + ",-,-,\n" + BODY, 1),
    "settings as wide as the table": ("Logger,A,B,C\nGain,,20,\n" + HEADER + BODY, 2),
    "statistics": (HEADER + BODY + "Min,,0.5,\nMax,,119.5,\n", 2),
    "units and types": (HEADER + "name,seconds,volts,class\n,,Avg,\n" + BODY, 2),
    "a rule below the header": (HEADER + "-----\n" + BODY, 1),
    "padded titles": ("Report,,,\nGain,20,,\n,,,\n" + HEADER + BODY, 2),
    "a title with a quote": ('Disk 5" of "A\n' + HEADER + BODY, 1),
    "a stated separator": ("sep=,\n" + HEADER + BODY, 1),
    "a commented header": ("# exported manually\n# " + HEADER + BODY, 1),
    "comments": ("# a\n" + HEADER + "#b\n" + FIRST + '# c, d, 1, "e\n% f\n// g\n' + SECOND, 5),
    "a row commented out": (HEADER + FIRST + "# " + ROWS[0] + SECOND, 1),
    "rows that end in ;": ((HEADER + BODY).replace("\n", ";\n"), 0),
    "trailing separators": ((HEADER + BODY).replace("\n", ",,\n"), 0),
    "trailing separators below the header": (HEADER + BODY.replace("\n", ",\n"), 0),
    "a trailing separator in the header": (HEADER.replace("\n", ",\n") + BODY, 0),
    "joined files": (TOP + FIRST + "\ufeff" + TOP + SECOND, 5),
    "a total": (HEADER + BODY + "Total,,7200,\n", 1),
    "closing remarks": (HEADER + BODY + "\n(120 rows affected)\nEnd of export", 2),
    "bars": ((HEADER + BODY).replace(",", "|"), 0),
    "aligned spaces": ("  " + (HEADER + BODY).replace(",", "   ").replace("\n", " \n "), 0),
    "spaces and decimal commas": ((HEADER + BODY).replace(",", " ").replace(".", ","), 0),
    "old Mac line ends": ((HEADER + BODY).replace("\n", "\r"), 0),
}


def count_skipped(table):
    types = dict.fromkeys(table.head, pa.string())
    return sum(
        SkipCounts.from_table(chunk.fetch(types, False)).non_data_lines for chunk in table.chunks(7)
    )


@pytest.mark.parametrize(("text", "skipped"), EXPORTS.values(), ids=EXPORTS)
def test_non_data_lines_are_skipped_and_counted(
    read_text_columns, open_single_table, write_file, text, skipped
):
    assert read_text_columns(text) == CLEAN
    assert count_skipped(open_single_table(write_file(text))) == skipped


@pytest.fixture
def short_head(monkeypatch):
    monkeypatch.setattr("tsclf.io.formats.text._HEAD_BYTES", 100)


@pytest.mark.parametrize("name", ["comments", "joined files", "a total", "closing remarks"])
def test_non_data_lines_are_skipped_after_the_head(read_text_columns, short_head, name):
    assert read_text_columns(EXPORTS[name][0]) == CLEAN


def test_a_line_break_in_quotes_is_read_wherever_it_first_occurs(read_text_columns, short_head):
    note = 'one\ns1,2,3.5,u\n""two""\n' * 20
    text = HEADER + FIRST + f'5",0,0.5,"{note}"\n'.replace('5",', "z,") + SECOND * 9
    result = read_text_columns(text, chunk_rows=1)
    assert result["label"][100] == note.replace('""', '"')
    assert result["x"][101:] == CLEAN["x"][100:] * 9


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ('s12,0,"1.5', "line 122: a quote is never closed"),
        ("s12,0", "line 122: .*cut off"),
        ("s12;0;1,5;u\n", "line 122: found 2 cell"),
        ("s12,0,oops,u\n", "line 122: 'oops'"),
        ('s12,0,"1,5",u\n', "line 122: the decimal mark"),
        ("time,id,x,label\n" + ROWS[0], "line 122: 'id'"),
    ],
)
@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz"])
def test_malformed_line_after_the_head_raises_with_its_number(
    read_columns, write_file, short_head, end, message, name
):
    with pytest.raises(ValueError, match=message):
        read_columns(write_file(HEADER + BODY + end, name))


@pytest.mark.parametrize("first", ["s0,0,oops,u", "s0,oops,0.5,u"])
@pytest.mark.parametrize("header", ["", HEADER])
def test_a_bad_first_row_is_neither_units_nor_header(read_columns, write_file, header, first):
    with pytest.raises(ValueError, match="oops"):
        read_columns(write_file(f"{header}{first}\n{BODY}"))


def test_invalid_first_row_below_a_header_raises(read_columns, write_file):
    with pytest.raises(ValueError, match="line 2: 'ERR'"):
        read_columns(write_file(f"{HEADER}s0,ERR,ERR,u\n{BODY}"))


@given(st.data())
def test_a_clean_table_loses_no_row(tmp_path_factory, open_single_table, data):
    cells = [
        st.sampled_from(["a", "m", "s 1", "min", "y"]),
        st.sampled_from(["01/02/2024", "2024-01-01 10:00"]),
        st.sampled_from(["0", "1", "0.5", "-2"]),
        st.sampled_from(["1", "", "NA", "true"]),
    ]
    order = data.draw(st.permutations(range(4)))
    rows = data.draw(st.lists(st.tuples(*(cells[index] for index in order)), min_size=1))
    header = [["id", "time", "x", "door"][index] for index in order]
    path = tmp_path_factory.mktemp("clean") / "data.csv"
    path.write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
    assert open_single_table(path).head == dict(
        zip(header, map(list, zip(*rows, strict=True)), strict=True)
    )


def test_truncated_wide_file_raises_although_short_rows_are_valid(read_columns, write_file):
    text = "a,1.5,2.5,3.5\nb,1.5,0.5,3.5\nc,2.5,0.5,1.5\nd,1.5,2."
    with pytest.raises(InputError, match=r"line 4: .*cut off"):
        read_columns(write_file(text), ragged=True)
    assert read_columns(write_file("e,1.5,0.5\n" + text), ragged=True)["3"] == [
        None,
        3.5,
        3.5,
        1.5,
        None,
    ]


@pytest.mark.parametrize("first", ["0,1,2,3", "z,0,,", "z,,,", "m,1,1,1"])
def test_no_row_is_lost_below_a_header(open_single_table, write_file, first):
    table = open_single_table(write_file(f"a,b,c,d\n{first}\n" + f"{first[0] * 2},2,2,1\n" * 3))
    assert ",".join(cells[0] for cells in table.head.values()) == first


def test_thousands_points_are_not_decimal_marks(read_text_columns):
    assert read_text_columns("t;x\n0;999\n1;1.000\n2;1.250\n")["x"] == [999, 1000, 1250]


def test_rows_that_resemble_comments_or_totals_are_kept(read_text_columns):
    assert read_text_columns("id,x\n#1,0.5\n#2,1.5\nmax,2.5\n")["id"] == ["#1", "#2", "max"]


NOISE = np.random.default_rng(0).normal(size=(5, 14)).round(2)
AXES = {
    "seconds": [repr(step * 5e-05) for step in range(14)],
    "rounded seconds": [f"{step / 360:.3f}" for step in range(14)],
    "falling wavenumbers": [str(4000 - 4 * step) for step in range(14)],
    "counts": [str(step) for step in range(14)],
    "clock times": [f"{step:02}:30" for step in range(14)],
    "dates": [f"{day + 1:02}.01.2020" for day in range(14)],
    "years": [str(2001 + step) for step in range(14)],
    "months": [f"{step % 12 + 1:02}.{2019 + step // 12}" for step in range(14)],
    "compact dates": [f"202001{day}" for day in range(20, 32)] + ["20200201", "20200202"],
}


@pytest.mark.parametrize("axis", AXES.values(), ids=AXES)
@pytest.mark.parametrize("key", [None, "id", "meter", ""])
def test_a_time_axis_is_a_header(open_single_table, write_file, axis, key):
    rows = [[key, *axis], *([f"m{n}", *map(str, row)] for n, row in enumerate(NOISE))]
    head = open_single_table(
        write_file("".join(",".join(row[key is None :]) + "\n" for row in rows))
    ).head
    assert list(head)[-14:] == axis
    assert len(head[axis[0]]) == 5


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n0,2,7\n0,3,1\n",
        "0,1,2,3\n4,5,6,7\n8,9,10,11\n",
        "0.5,0.25,0.75,y\n0.5,0.1,0.7,n\n0.3,0.2,0.5,n\n",
        "A01,rare\nA02,usual\nA03,usual\n",
        "NA,NA,NA\n0.5,0.1,0.7\n0.3,0.2,0.5\n",
    ],
)
def test_a_first_row_like_the_others_is_data(open_single_table, write_file, text):
    table = open_single_table(write_file(text))
    assert (table.has_header, len(table.head["0"])) == (False, 3)


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("Sample Rate,360 hertz", 360),
        ('Sampling frequency,"512,5 Hz"', 512.5),
        ("# fs = 1.5 kHz", 1500),
        ("Sampling rate (Hz): 250", 250),
        ("// Update Rate: 100.0Hz", 100),
        ("Measurement Frequency,50.0 Hz", 50),
        ("--- Exported with dates as M/d/yyyy at 30 Hz  Filter Normal ---", 30),
        ("Recorded at 2 kHz with a notch at 50 Hz", 2000),
        ("Output data rate [Hz]: 104", 104),
        ("Filter,low-pass at 35 Hz", None),
        ("Mains frequency: 50 Hz", None),
        ("Data rate: 115200", None),
        ("Heart rate,72", None),
        ("Sample rate: 10 ms", None),
    ],
)
def test_a_rate_above_the_table_is_read_and_no_line_is_logged(
    open_single_table, write_file, caplog, line, rate
):
    caplog.set_level("DEBUG", "tsclf")
    table = open_single_table(
        write_file(f"Name,A Person\n{line}\n\nUnit,mV\n\n" + "-0.25\n0.5\n" * 9)
    )
    assert (table.rate, count_skipped(table), table.head) == (rate, 3, {"0": ["-0.25", "0.5"] * 9})
    assert not caplog.text


def test_one_column_with_decimal_commas_is_one_column(read_text_columns):
    assert read_text_columns("level\n1,5\n2,25\n1,75\n") == {"level": [1.5, 2.25, 1.75]}
    assert read_text_columns("1,5\n0,05\n1,75\n") == {"0": [1.5, 0.05, 1.75]}
    assert read_text_columns("1,5\n2,3\n3,7\n") == {"0": [1, 2, 3], "1": [5, 3, 7]}


def test_decimal_comma_after_the_head_is_parsed_or_raises(read_text_columns, short_head):
    top = "time;rain\n" + "1;0\n" * 400
    assert read_text_columns(top + "2;0,5\n")["rain"][-1] == 0.5
    with pytest.raises(ValueError, match="line 403: the decimal mark"):
        read_text_columns(top + "2;0,5\n3;1,500\n")


@pytest.mark.parametrize("outer", ",;\t")
@pytest.mark.parametrize("inner", [",", ";", " ", "|", ", "])
@pytest.mark.parametrize("header", [True, False])
def test_packed_cell_delimiter_is_distinguished_from_the_separator(
    read_columns, write_file, outer, inner, header
):
    cell = inner.join(["0.5", "-1.5", "2.5"])
    cell = f'"{cell}"' if outer in inner else cell
    rows = [["id", "x", "label"]] * header + [[f"s{n}", cell, "up"] for n in range(4)]
    result = read_columns(write_file("".join(outer.join(row) + "\n" for row in rows)))
    assert list(result.values())[1] == [[0.5, -1.5, 2.5]] * 4


def test_decimal_commas_inside_packed_cells(read_text_columns):
    text = "id;x\na;1,500 2,25 3\nb;1,500\n" + "c;0,5 1 2\n" * 2
    assert read_text_columns(text)["x"][:2] == [[1.5, 2.25, 3], [1.5]]


@given(
    st.lists(
        st.sampled_from(["1,2,3", "1 2", "1;2,5", "[1, 2]", "4", "", "1|NA", "1,5"]), min_size=1
    ),
    st.sampled_from([None, ","]),
)
def test_packed_cells_are_parsed_independently(cells, decimal):
    alone = [parse_number_lists(pa.array([cell]), decimal)[0].as_py() for cell in cells]
    assert parse_number_lists(pa.array(cells), decimal).to_pylist() == alone
    assert [count_samples(cell, decimal) for cell in cells] == list(map(len, alone))


def test_packed_cell_without_closing_bracket_raises():
    with pytest.raises(CellError, match="cut off"):
        parse_number_lists(pa.array(["[1 2 3]", "[1 2"]), None)


def test_booleans_are_numbers():
    for cells in (["True", "FALSE", " true", ""], [True, False, True, None]):
        assert classify_column(cells) == "number"
        assert parse_numbers(pa.array(cells), None).to_pylist() == [1, 0, 1, None]


def test_columns_option_names_a_headerless_file(read_columns, write_file):
    result = read_columns(write_file("1 2 3 4\n5 9 7 8\n6 1 3 2\n"), columns="x,_,y,_")
    assert [name[:8] for name in result] == ["x", "_unnamed", "y", "_unnamed"]
    assert (result["x"], result["y"]) == ([1, 5, 6], [3, 7, 3])
    assert read_columns(write_file("ann,up\nbob,down\n"), columns="id,label")["id"] == [
        "ann",
        "bob",
    ]
    with pytest.raises(InputError, match=r"has 2 column.*3 names"):
        read_columns(write_file("1,2.5\n3,4.5\n"), columns="x,y,z")


def test_full_width_row_is_data_with_header_false(read_columns, write_file):
    assert read_columns(write_file("cy,w\nann,u\nbob,v\n"), header=False)["0"] == [
        "cy",
        "ann",
        "bob",
    ]
    with pytest.raises(ValueError, match="line 1: 'oops'"):
        read_columns(write_file("1,oops,oops\n2,0.5,3\n3,0.5,1\n4,1.5,2\n"), header=False)


def test_header_takes_precedence_over_the_columns_option(read_columns, write_file):
    path = write_file("y,x\n1,2\n3,5\n")
    assert read_columns(path, columns="x,y")["x"] == [2, 5]
    with pytest.raises(InputError, match="header=True"):
        read_columns(path, columns="a,b")
    assert read_columns(path, columns="a,b", header=True)["a"] == [1, 3]


def test_a_ts_file_is_read_by_its_format(open_single_table, read_columns, write_file):
    table = open_single_table(write_file("# note\n@targetLabel true\n@data\n1,2:4,5:0.5\n", "a.ts"))
    assert (table.layout, table.task, table.decimal) == ("packed", "regression", ".")
    channels = tsclf.read(write_file("@classLabel true a\n@data\n1,2:4,5:a\n", "a.ts")).channels
    assert [channel.values.tolist() for channel in channels.values()] == [[1, 2], [4, 5]]
    line = "(2020-01-01 00:00:00,1.5),(2020-01-01 00:01:00,?),(2020-01-01 00:02:00,3):a\n"
    path = write_file("@timeStamps true\n@classLabel true a\n@data\n" + line * 2, "b.ts")
    assert read_columns(path) == {"value": [[1.5, None, 3]] * 2, "label": ["a", "a"]}

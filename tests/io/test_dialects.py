import gzip

import pytest

import tsclf

CLEAN = "id,time,value,label\n" + "".join(
    f"{name},2024-01-{13 + day},{day}.25,{label}\n"
    for name, label in (("007", 2), ("b", 3))
    for day in range(4)
)
EXPECTED = {"ids": ["007", "b"], "labels": [2, 3], "samples": [[[0.25, 1.25, 2.25, 3.25]] * 2]}


def format_dates(template):
    text = CLEAN
    for day in range(13, 17):
        text = text.replace(f"2024-01-{day}", template.format(day))
    return text


DIALECTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "case and spaces": CLEAN.replace("id,time,value,label", " ID , Time,VALUE , Label"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a title": "Export of 17 January\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb", "\n\n,,,\nb") + "\n\n",
    "a saved index": "".join(
        f"{index - 1 if index else ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())
    ),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "labels as floats": CLEAN.replace(",2\n", ",2.0\n", 2),
    "day first": format_dates("{}/01/2024"),
    "month first": format_dates("1/{}/2024"),
    "dotted dates": format_dates("{}.01.2024 08:00"),
    "named months": format_dates("{} Jan 2024"),
}


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_dialects_read_like_the_clean_file(read, save, text):
    assert read(save(text)) == EXPECTED


def test_unicode_labels_are_preserved(read, save):
    text = 'id,signal,label\n1,"1,2,0",正常\n2,"3,4,0",é=1\n3,"5,6,0",NA\n'
    assert read(save(text))["labels"] == ["正常", "é=1", "NA"]


def test_unicode_forms_of_a_label_are_one_class(read, save):
    text = 'id,signal,label\n1,"1,2,0",\u00e9\n2,"3,4,0",e\u0301\n'
    assert read(save(text))["labels"] == ["\u00e9"] * 2


def test_saved_series_keeps_its_header(save):
    assert list(tsclf.read(save(",level\n0,0.5\n1,0.25\n2,1.5\n")).channels) == ["level"]


def test_missing_first_sample_is_no_header(read, save):
    assert read(save("level\nNaN\n0.5\n0.25\n1.5\n"))["samples"] == [[[0.5, 0.5, 0.25, 1.5]]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_requires_the_option(read, save, encoding):
    path = save('id,signal,label\n1,"1,2,0",é\n2,"3,4,0",a\n', encoding=encoding)
    with pytest.raises(tsclf.InputError, match="encoding="):
        tsclf.read(path)
    assert read(path, encoding=encoding)["labels"] == ["é", "a"]


def test_ambiguous_dates_require_day_first(read, save):
    path = save("id,time,value\na,01/02/2024,1\na,02/01/2024,2\n")
    with pytest.raises(tsclf.InputError, match="day_first=True"):
        tsclf.read(path)
    assert read(path, day_first=True)["samples"] == [[[2, 1]]]
    assert read(path, day_first=False)["samples"] == [[[1, 2]]]


def test_ambiguous_label_column_requires_the_option(read, save):
    path = save("".join(f"{row % 2},0.5,0.25,0.75,0.5,{row % 3}\n" for row in range(9)))
    with pytest.raises(tsclf.InputError, match="label= to 'first'"):
        tsclf.read(path)
    assert read(path, label="last")["labels"] == [0, 1, 2] * 3
    assert len(read(path, label="none")["samples"][0][0]) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"data.csv is empty"),
        ("id,time,value\n", r"data.csv has a header and no rows"),
        ('id,signal\n1,"1,2,3"\n2,"4,oops,6"\n', r"data.csv, line 3.*sample 2: 'oops'"),
        (CLEAN.replace("2.25", "n.a", 1), r"data.csv, line 4, column 'value': 'n.a'"),
        (CLEAN.replace("2.25,2", "2.25,2,9,9", 1), r"data.csv, line 4: found 6 cell"),
        (CLEAN.replace("007,2024-01-15", ",2024-01-15"), r"line 4, column 'id': the cell is empty"),
        ("id,x_0,x_1,x_2\na,1.5,(2.5),(3.5)\nb,1.5,(2.5),(1.5)\n", r"line 2, column 'x_1'"),
        ("level\n#DIV/0!\n0.5\n0.25\n1.5\n", r"line 2, column 'level'"),
        (CLEAN.replace("01-14", "01-13"), r"two rows for id 007, time 2024-01-13"),
        (CLEAN.replace(",3\n", ",4\n", 1), r"gives id b two labels"),
        ('id,signal\n7,"1,2,0"\n7,"3,4,0"\n', r"two rows for id 7"),
        ("id,time,kind,value\na,0,x,1\na,0,y,1\nb,0,x,1\n", r"channel 'y' for id b"),
    ],
)
def test_error_reports_line_and_column(save, text, message):
    with pytest.raises(tsclf.InputError, match=message):
        tsclf.read(save(text))


def test_missing_file_or_column_suggests_a_close_match(save, tmp_path):
    path = save(CLEAN)
    with pytest.raises(tsclf.InputError, match=r"Did you mean 'data.csv'"):
        tsclf.read(tmp_path / "date.csv")
    with pytest.raises(tsclf.InputError, match=r"no column 'lable' for label=\. Did you mean"):
        tsclf.read(path, label="lable")


def test_error_in_a_later_chunk_reports_its_line(save, small_parts):
    lines = ["id,time,value", *(f"{row // 50},{row % 50},0.5" for row in range(5000))]
    lines[4321] = "86,20,?!"
    with pytest.raises(tsclf.InputError, match="line 4322,"):
        tsclf.read(save("\n".join(lines)))


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz", "site=a/data.csv"])
def test_skipped_lines_are_counted_to_the_end_of_the_input(read, tmp_path, caplog, name):
    rows = [f"s{row // 1000},{row % 1000},{row % 7}.5\n" for row in range(140_000)]
    rows[70_000] += "# paused\n"
    rows[139_000] += "id,time,x\n"
    text = "".join(["Logger 7\nid,time,x\n", *rows, "End of export\n"]).encode()
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    assert len(read(tmp_path, ignore=["site"])["ids"]) == 140
    assert caplog.messages == ["Left out 4 line(s) of titles, comments, units or totals."] * 2

"""Parsing of standard input as its bytes arrive."""

import pytest

from tests.streams.logs import ChunkedPipe
from tsclf.core.config import DataConfig
from tsclf.io.formats import pipe
from tsclf.io.formats.pipe import PipeRows, read_pipe


@pytest.mark.parametrize("chunk_size", [1, 11, 1000])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeffid;x\n007;0,5\n# note\né;1,500\nb;2", {}),
        ("007 0.5\né 1.500\nb 2\n", {"columns": "id,x"}),
        ("id,x\r007,0.5\ré,1.5\r\nid,x\r\nb,2\r\n", {}),
        ('id,note,x\n007,"two\nlines",0.5\né,5",1.5\nb,"a, b\n\nc",2\n', {}),
        ("serial 1,2\nserial 3,4\nid,x\n007,0.5\né,1.5\nb,2\n", {"skip_rows": 2}),
        ("id,x\n007,0.5\né,1.5\nb,2\n", {"encoding": "utf-16"}),
        ('{"id": "007", "x": 0.5}\n{"id": "é", "x": 1.5}\n{"id": "b", "x": 2}\n', {}),
    ],
)
def test_rows_do_not_depend_on_the_chunk_size(text, options, chunk_size):
    stream = ChunkedPipe(text.encode(options.get("encoding", "utf-8")), chunk_size)
    tables = [rows.table for rows in read_pipe(stream, DataConfig(**options))]
    assert [cell for table in tables for cell in table["id"].to_pylist()] == ["007", "é", "b"]
    assert [float(cell) for table in tables for cell in table["x"].to_pylist()] == [0.5, 1.5, 2]


def test_row_is_returned_without_waiting_for_the_next():
    stream = ChunkedPipe(b"t,x\n1,2\n3,4\n", 4)
    assert [stream.position for _ in read_pipe(stream, DataConfig())] == [8, 12]


@pytest.mark.parametrize(("separator", "max_delay"), [(b",", 1), (b" ", pipe.MAX_RECORD_LINES)])
def test_stray_quote_is_reported_within_a_bounded_line_count(separator, max_delay):
    data = (b't,x\n1,2\n"3,4\n' + b"5,6\n" * 1000).replace(b",", separator)
    stream = ChunkedPipe(data, 4)
    items = read_pipe(stream, DataConfig())
    error = next(item for item in items if not isinstance(item, PipeRows))
    assert error.line_number == 3
    assert data[: stream.position].count(b"\n") <= 3 + max_delay
    assert sum(len(rows.table) for rows in items) == 1000


def test_overlong_line_is_not_buffered(monkeypatch):
    monkeypatch.setattr(pipe, "MAX_LINE_LENGTH", 100)
    stream = ChunkedPipe(b"t,x\n1,2\n3," + b"4" * 1000 + b"\n5,6\n", 8)
    first, error, last = read_pipe(stream, DataConfig())
    assert (first.line_numbers, error.line_number, last.line_numbers) == ([2], 3, [4])

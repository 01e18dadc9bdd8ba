import gzip

import pyarrow as pa
import pytest

from tsclf.core.config import DataConfig
from tsclf.io.formats import find_inputs, open_table
from tsclf.io.formats.cells import CellError, classify_column, parse_number_lists, parse_numbers


def _read_chunks(table, rows, ragged):
    """Read samples as floats, and other columns as they are stored."""
    contents = {name: classify_column(cells) for name, cells in table.head.items()}
    kinds = {n: c for n, c in contents.items() if c in ("number", "list") and n != "id"}
    types = {n: pa.float64() if kinds.get(n) == "number" else pa.string() for n in contents}
    result = {name: [] for name in contents}
    for chunk in table.chunks(rows):
        fetched = chunk.fetch(types, ragged)
        for name, cells in result.items():
            column = fetched[name].combine_chunks()
            convert = {"number": parse_numbers, "list": parse_number_lists}.get(kinds.get(name))
            try:
                cells += (convert(column, table.decimal) if convert else column).to_pylist()
            except CellError as error:
                raise ValueError(f"{chunk.locate_row(error.row)}: {error.problem}") from None
    return result


@pytest.fixture(scope="session")
def open_single_table():
    def open_one(data, **options):
        [origin] = find_inputs(data)
        return open_table(origin, DataConfig(**options))

    return open_one


@pytest.fixture(scope="session")
def read_columns():
    """Read every cell, and assert that the chunk size does not change the result."""

    def read(data, ragged=False, chunk_rows=7, **options):
        tables = [open_table(origin, DataConfig(**options)) for origin in find_inputs(data)]
        result = {}
        for table in filter(None, tables):
            unchunked = _read_chunks(table, 10**6, ragged)
            assert _read_chunks(table, chunk_rows, ragged) == unchunked
            for name, cells in unchunked.items():
                result.setdefault(name, []).extend(cells)
        return result

    return read


@pytest.fixture
def write_file(tmp_path):
    def save(text, name="data.csv"):
        path, data = tmp_path / name, text if isinstance(text, bytes) else text.encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return save


@pytest.fixture
def read_text_columns(read_columns, write_file):
    """Read a text, and assert that compression does not change the result."""

    def read(text, **options):
        result = read_columns(write_file(text), **options)
        assert read_columns(write_file(text, "data.csv.gz"), **options) == result
        return result

    return read

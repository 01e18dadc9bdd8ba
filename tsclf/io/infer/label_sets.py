"""Cells, lists and 0/1 columns as the canonical texts of `core.label_sets`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsclf.core.label_sets import SEPARATOR, join_indicators, join_label_set
from tsclf.core.signals import Indices
from tsclf.io.formats.cells import MISSING, CellError, parse_number, parse_numbers
from tsclf.io.infer.keys import encode_categories, encode_verbatim

_MISSING_SETS = tuple({*MISSING} - {"", "-", "None"})


def is_multi_hot(cells: Sequence[Any]) -> bool:
    """Return whether all cells are vectors of 0 and 1 that cannot be lists of those two labels."""
    vectors = {tuple(map(parse_number, _split_cell(str(cell)))) for cell in cells if cell}
    is_binary = {value for vector in vectors for value in vector} <= {0, 1}
    return (
        is_binary and len({*map(len, vectors)}) == 1 and any(v[1:] and v != (0, 1) for v in vectors)
    )


def encode_label_sets(
    column: pa.Array, mapping: Mapping[str, str] = {}, is_vector: bool = False
) -> pa.Array:
    """Apply `mapping` to each label. An empty cell is the empty set, and NA is null.

    With `is_vector`, the labels are the indices of the ones in each cell.
    """
    if pa.types.is_nested(column.type):
        texts = column.cast(pa.list_(pa.string())).to_pylist()
        column = pa.array([None if cell is None else repr(cell) for cell in texts], pa.string())
    encoded = encode_verbatim(column, _MISSING_SETS)
    cells = [_split_cell(cell) for cell in encoded.dictionary.cast(pa.string()).to_pylist()]
    if is_vector:
        cells = [[str(i) for i, item in enumerate(c) if parse_number(item) == 1] for c in cells]
    labels = pa.array([label for cell in cells for label in cell], pa.string())
    renamed = iter(encode_categories(labels, mapping=mapping).to_pylist())
    sets = [join_label_set(next(renamed) or "" for _ in cell) for cell in cells]
    return pa.array(sets, pa.large_string()).dictionary_encode().take(encoded.indices)


def _split_cell(cell: str) -> list[str]:
    """Split `a;b`, or a list as Python or JSON writes it. `a, b` is one label."""
    if not re.fullmatch(r"(?s)\[.*\]|\{.*\}|(set)?\(.*\)", cell):
        return re.split(r"[;|]|,(?! )", cell)
    quoted = [match[2] for match in re.finditer(r"""(["'])(.*?)\1""", cell)]
    inner = cell.removeprefix("set")[1:-1]
    return quoted or re.split("[,;]" if re.search("[,;]", inner) else r"\s+", inner)


def encode_indicators(
    columns: Mapping[str, pa.Array], decimal: str | None, mapping: Mapping[str, str]
) -> pa.Array:
    """Return the names of the columns that are 1 in each row, or null if one is empty."""
    matrix = np.column_stack([parse_numbers(column, decimal) for column in columns.values()])
    for row, index in np.argwhere((matrix != 0) & (matrix != 1) & ~np.isnan(matrix)):
        problem = f"the label {[*columns][index]!r} must be 0 or 1; got {matrix[row, index]:g}"
        raise CellError(row, problem)
    texts = join_indicators(matrix == 1, [mapping.get(name, name) for name in columns])
    is_missing = np.isnan(matrix).any(axis=1)
    return pa.array(texts, pa.large_string(), mask=is_missing).dictionary_encode()


def merge_label_sets(sets: pa.ChunkedArray, counts: Sequence[int] | Indices) -> pa.Array:
    """Return the union of each run of `counts` sets, or null if one of them is null."""
    offsets = np.append(0, np.cumsum(counts))
    runs = pa.ListArray.from_arrays(offsets, sets.cast(pa.string()).combine_chunks())
    encoded = pc.binary_join(runs, SEPARATOR).dictionary_encode()
    unions = [join_label_set([text]) for text in encoded.dictionary.to_pylist()]
    return pa.array(unions, pa.large_string()).take(encoded.indices)

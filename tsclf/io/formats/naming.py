"""Column names from the `columns` option, and constant columns from partition directories."""

from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.io import names
from tsclf.io.formats.base import Chunk, ColumnTypes, InputTable, make_unique_names, wrap_table

Constants = Mapping[str, str | None]


def _fetch_renamed(
    sources: Mapping[str, str], constants: Constants, chunk: Chunk, types: ColumnTypes, ragged: bool
) -> pa.Table:
    """`sources` maps each column to its name in `chunk`."""
    source_types = {sources[name]: dtype for name, dtype in types.items() if name in sources}
    # At least one column must be read to count the rows.
    rows = chunk.fetch(source_types or {next(iter(sources.values())): pa.string()}, ragged)
    columns = {name: rows[sources[name]] for name in types if name in sources}
    for name in types.keys() - sources.keys():
        columns[name] = pa.repeat(pa.scalar(constants[name], pa.string()), len(rows))
    return pa.table(columns, metadata=rows.schema.metadata)


def add_partition_columns(table: InputTable, keys: Constants) -> InputTable:
    constants = {key: value for key, value in keys.items() if key not in table.head}
    if not constants:
        return table
    row_count = len(next(iter(table.head.values())))
    head = table.head | {key: [value] * row_count for key, value in constants.items()}
    fetch = partial(_fetch_renamed, {name: name for name in table.head}, constants)
    return wrap_table(table, fetch, head=head)


def rename_columns(table: InputTable, given: Sequence[str], replaces_header: bool) -> InputTable:
    """Name the columns by position. The file's header takes precedence unless `replaces_header`."""
    is_numbered = all(name.isdigit() for name in table.head)
    if table.has_header and not (is_numbered or replaces_header):
        if all(names.find_column(name, table.head) for name in given if name != "_"):
            return table
        raise InputError(
            f"{table.name} has the header {format_values(table.head)}, which does not match "
            f"{format_option('columns', given)}. Omit that option, or add "
            f"{format_option('header', True)} to replace the header."
        )
    columns = resolve_column_names(given, len(table.head), table.name)
    fetch = partial(_fetch_renamed, dict(zip(columns, table.head, strict=True)), {})
    head = dict(zip(columns, table.head.values(), strict=True))
    return wrap_table(table, fetch, head=head, has_header=True)


def resolve_column_names(given: Sequence[str], column_count: int, source_name: str) -> list[str]:
    if len(given) != column_count:
        raise InputError(
            f"{source_name} has {column_count} column(s), but {len(given)} names were given: "
            f"{format_values(given)}. Give one for each column with {format_option('columns')} or "
            f"{format_option('label_columns')}, and _ for any to ignore."
        )
    titles = [f"_unnamed_{i}_" if t == "_" else t for i, t in enumerate(map(str.strip, given))]
    return make_unique_names(titles, source_name)

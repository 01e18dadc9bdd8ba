"""Reads the cost matrix of `tune_thresholds`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.config import DataConfig
from tsclf.core.errors import InputError, format_values
from tsclf.core.files import Location
from tsclf.io.formats import find_inputs
from tsclf.io.infer.fields import Field
from tsclf.io.infer.inputs import Input
from tsclf.tasks.categorical.outcomes import find_class_index


def read_costs(
    costs: Location | pd.DataFrame, classes: Sequence[str]
) -> tuple[tuple[float, ...], ...]:
    """Return true classes as rows and predicted classes as columns, in the order of `classes`."""
    if isinstance(costs, pd.DataFrame):
        costs = costs.rename(columns=str).reset_index(names="true class")
    table = Input.open(find_inputs(costs), DataConfig(header=True))
    name, head = table.name, table.head
    other_columns = [column for column in head if find_class_index(column, classes) is None]
    if not other_columns:
        raise InputError(
            f"{name} needs a column of true classes, then a column of costs for each predicted "
            f"class: {format_values(classes)}."
        )
    predicted = [list(head)[index] for index in _locate_classes(head, classes, name, "column")]
    # Further columns are comments. On a tie take the last, as the first may be a row index.
    truth = max(
        other_columns[::-1],
        key=lambda column: sum(
            find_class_index(cell, classes) is not None for cell in head[column]
        ),
    )

    fields = {column: Field((column,), "number") for column in predicted}
    cells = pa.concat_tables(table.iter_rows(fields | {truth: Field((truth,), "id")})).to_pandas()
    matrix = cells[predicted].to_numpy(np.float64)[
        _locate_classes(cells[truth], classes, name, "row")
    ]
    for row, column in np.argwhere(~np.isfinite(matrix)):
        raise InputError(
            f"In {name}, the cost in row {classes[row]!r} and column {classes[column]!r} is "
            "missing or infinite. Give a number, such as 0 for a correct prediction."
        )
    for index in np.flatnonzero(matrix.diagonal() > matrix.min(axis=1)).tolist():
        raise InputError(
            f"In {name}, a mistake on the class {classes[index]!r} costs less than a "
            "correct prediction. Give costs and not gains, with a row for each true class."
        )
    return tuple(map(tuple, matrix.tolist()))


def _locate_classes(
    names: Iterable[Any], classes: Sequence[str], table: str, axis: str
) -> list[int]:
    """Return the index of each class in `names`, which label the `axis` of the table."""
    class_indices = [find_class_index(name, classes) for name in names]
    for index, name in enumerate(classes):
        if (count := class_indices.count(index)) != 1:
            raise InputError(f"{table} has {count} {axis}s for the class {name!r}. Give it one.")
    return [class_indices.index(index) for index in range(len(classes))]

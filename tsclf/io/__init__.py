"""Reading every layout as `Signals`.

`formats` turns any file or frame into chunks of columns, `infer_schema` decides what they mean, and
`read_signals` builds series or windows from the rows. `partitions` does so in bounded memory.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import methodcaller
from typing import Any

import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.domain import detect_domain
from tsclf.core.errors import warn
from tsclf.core.files import ResolvedPath
from tsclf.core.signals import Schema, Signals
from tsclf.io.conforming import conform_signals
from tsclf.io.estimator_input import to_signals
from tsclf.io.formats import File, find_inputs
from tsclf.io.infer.steps import infer_schema
from tsclf.io.memory import MemorySource
from tsclf.io.reader import TableSource, read_signals
from tsclf.io.source import Mapper, Part, Source, map_serially

__all__ = [
    "Mapper",
    "Part",
    "Source",
    "conform_signals",
    "map_serially",
    "open_source",
    "read",
    "to_signals",
]


def open_source(
    data: Any, options: DataConfig, *, schema: Schema | None = None, need_labels: bool = False
) -> Source:
    """Infer how to read `data`. `options` override the `schema` of a model.

    With a `schema`, labels are read only if `need_labels`.
    """
    model = schema or Schema()
    if isinstance(data, Signals):
        return MemorySource(data, model, need_labels)
    inputs = _find_data(data, options)
    if domain := detect_domain(inputs, options, schema):
        return domain.open(inputs, options, schema, need_labels)
    return TableSource(inputs, options, model, need_labels)


def _find_data(data: Any, options: DataConfig) -> list[Any]:
    # With a pattern, the label files may share a directory with the data.
    inputs = find_inputs(data, excluded=None if options.label_pattern else options.labels)
    if not isinstance(options.label_map, str):
        return inputs
    url = ResolvedPath.from_location(options.label_map).url
    return [each for each in inputs if not isinstance(each, File) or each.url != url] or inputs


def read(data: Any, **options: Any) -> Signals:
    """Read files, directories, URLs, frames or arrays in any layout into memory.

    Parameters
    ----------
    data : path, list of paths, frame or array
        Files, directories, patterns or fsspec URLs, or data in memory.
    **options
        The keys of the config's `[data]` table, such as `label`, `group` or `window`.

    Returns
    -------
    Signals
        The series with their ids and labels, and the schema that a fitted model stores.

    Examples
    --------
    >>> import pandas as pd
    >>> import tsclf
    >>> frame = pd.DataFrame({"id": ["a", "a", "b", "b"], "time": [0, 1, 0, 1], "x": [3, 1, 4, 1]})
    >>> tsclf.read(frame)
    Signals(2 unlabelled series, channels ['x'])
    """
    config = DataConfig.from_values(options)
    if isinstance(data, Signals):
        return data
    inputs = _find_data(data, config)
    if domain := detect_domain(inputs, config, None):
        from tsclf.core.blas import limit_blas_threads

        source = domain.open(inputs, config, None, False)
        # As on the workers of a command, since threaded BLAS would round ECG features differently.
        with (
            tempfile.TemporaryDirectory() as scratch,
            limit_blas_threads(),
            ThreadPoolExecutor(pa.cpu_count()) as pool,
        ):
            batches = list(pool.map(methodcaller("load"), source.get_parts(map_serially, scratch)))
        signals, skipped = replace(Signals.concat(batches), schema=source.schema), source.skipped
    else:
        inference = infer_schema(inputs, config, Schema(), need_labels=False, preload=True)
        signals, skipped = read_signals(inference), inference.input.skipped
    if skipped:
        warn(f"Skipped {len(skipped):,} file(s). {' '.join(skipped.values())}")
    return signals

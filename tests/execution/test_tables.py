import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tsclf.core.signals import SeriesMetadata
from tsclf.execution.batches import iter_chunks
from tsclf.store import MemoryTable, extract_to_store

ROWS = [None, [], [0, 6, 7, 20, 39], [39, 3, 3, 20, 8]]


@pytest.fixture(params=["memory", "stored", "pickled"])
def table(request, source, plan, executor, tmp_path, monkeypatch):
    if request.param == "memory":
        return MemoryTable(
            plan, plan.compute(source.signals), SeriesMetadata.from_signals(source.signals)
        )
    # Several blocks per partition.
    monkeypatch.setattr("tsclf.store.extraction.iter_chunks", partial(iter_chunks, cells=60))
    stored = extract_to_store(source, plan, tmp_path, executor)
    return stored if request.param == "stored" else pickle.loads(pickle.dumps(stored))


def test_any_columns_and_rows_can_be_read(table, source, plan):
    values = plan.compute(source.signals)
    assert len(table) == 40
    for rows in ROWS:
        rows = rows if rows is None else np.array(rows, dtype=np.int64)
        for columns in ([10, 2, 2], []):
            expected = values[slice(None) if rows is None else rows][:, columns]
            names = [plan.names[column] for column in columns]
            np.testing.assert_array_equal(table.read(names, rows), expected, strict=True)
            blocks = table.iter_batches(columns, rows, np.float32)
            joined = np.concatenate([np.empty((0, len(columns)), np.float32), *blocks])
            np.testing.assert_array_equal(joined, expected.astype(np.float32), strict=True)
    with pytest.raises(IndexError):
        table.read([0], np.array([40]))


def test_metadata_covers_all_series(table, source):
    pd.testing.assert_frame_equal(
        table.series.frame, SeriesMetadata.from_signals(source.signals).frame
    )


def test_fetching_series_loads_only_their_partitions(source, plan, executor, tmp_path):
    table = extract_to_store(source, plan, tmp_path, executor)
    source.loaded.clear()
    rows = np.array([25, 1, 22])
    np.testing.assert_array_equal(list(table.read_signals(rows)), list(source.signals[rows]))
    assert sorted(source.loaded) == [0, 21]
    assert table.map_batches(len) == [7, 13, 1, 19]
    assert table.notes == {"gaps": 5}

import numpy as np
import pandas as pd
import pytest

from tsclf.store import MemoryDataset, StoredDataset, datasets


@pytest.mark.parametrize("max_cached_samples", [0, 100])
def test_a_stored_data_set_equals_one_in_memory(
    source, plan, executor, tmp_path, monkeypatch, max_cached_samples
):
    monkeypatch.setattr(datasets, "_MAX_CACHED_SAMPLES", max_cached_samples)
    memory = MemoryDataset(source.signals, executor)
    stored = StoredDataset(source, tmp_path, executor)
    pd.testing.assert_frame_equal(stored.series.frame, memory.series.frame)
    rows = np.array([25, 1, 22, 1])
    np.testing.assert_array_equal(list(stored.read_signals(rows)), list(memory.read_signals(rows)))
    assert stored.map_batches(len) == [7, 13, 1, 19]
    assert memory.map_batches(len) == [40]
    assert len(source.loaded) == 5
    # The second float32 table is read from the float64 one, and must be rounded identically.
    larger_subset = plan.select_columns([2, 5, 6])
    for subset, dtype in (
        (plan.select_columns([2]), "f4"),
        (larger_subset, "f8"),
        (larger_subset, "f4"),
    ):
        expected = subset.compute(source.signals).astype(dtype)
        for data in (memory, stored):
            np.testing.assert_array_equal(
                data.extract_table(subset, dtype).read(subset.names), expected
            )
    assert [table.directory.manifest["dtype"] for table in stored.tables] == [
        "float32",
        "float64",
        "float64",
    ]
    # The disk cache was used for the first table, and then removed.
    assert len(source.loaded) == (5 if max_cached_samples else 10)

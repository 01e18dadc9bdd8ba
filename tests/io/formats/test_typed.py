import uuid
from datetime import time, timedelta
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import tsclf
from tsclf import InputError
from tsclf.io.formats import compute_stamp, find_inputs

PLAIN = {"id": ["a", "a", "b"], "x": [0.5, 1.5, 2.5], "label": ["u", "u", "v"]}
FRAMES = {
    "pandas": pd.DataFrame,
    "a dict": dict,
    "pyarrow": pa.table,
    "a stream": lambda cells: pa.table(cells).to_reader(),
    "Polars": lambda cells: pl.DataFrame(cells, schema_overrides={"label": pl.Categorical}),
    "lazy Polars": pl.LazyFrame,
    "DuckDB": lambda cells: duckdb.from_arrow(pa.table(cells)),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_frame_library_gives_the_same_cells(read_columns, make):
    assert read_columns(make(PLAIN), chunk_rows=2) == PLAIN


def test_special_arrow_types_are_normalized(read_columns, tmp_path):
    key = uuid.UUID(int=7)
    table = {
        "id": pa.array([key.bytes], pa.uuid()),
        "raw": [b"abc"],
        "clock": [time(23, 59, 58)],
        "elapsed": [timedelta(minutes=1)],
        "price": [Decimal("1.500")],
        "door": [True],
        "acc": [{"x": 0.5}],
    }
    parquet.write_table(pa.table(table), tmp_path / "a.parquet")
    expected = [str(key), "abc", "23:59:58.000000", 60, 1.5, 1, 0.5]
    for data in (pa.table(table), tmp_path / "a.parquet"):
        assert [cell for [cell] in read_columns(data).values()] == expected
    months = pd.DataFrame({"month": pd.period_range("2020-01", periods=1, freq="M")})
    assert read_columns(months) == {"month": [pd.Timestamp("2020-01-01")]}


@pytest.mark.parametrize("group_size", [4, 100])
@pytest.mark.parametrize("index", [pd.RangeIndex(30, name="id"), pd.RangeIndex(99, 9, -3)])
def test_an_index_in_the_metadata_is_a_column(read_columns, tmp_path, index, group_size):
    frame = pd.DataFrame({"x": 0.5}, index)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=group_size)
    assert (
        read_columns(tmp_path / "a.parquet") == read_columns(frame) == read_columns(pa.table(frame))
    )
    assert next(iter(read_columns(frame).values())) == list(index)


def test_index_lost_in_partitioning_raises(read_columns, tmp_path):
    frame = pd.DataFrame({"x": 0.5, "site": ["a", "b"]}, pd.RangeIndex(2, name="id"))
    frame.to_parquet(tmp_path / "set", partition_cols=["site"])
    with pytest.raises(InputError, match="reset_index"):
        read_columns(tmp_path / "set")


def test_partition_keys_are_columns_however_the_files_are_named(read_columns, tmp_path):
    cells = {"x": [0.5, 1.5], "id": ["007", "a/b c"]}
    directory = tmp_path / "seed=1" / "set"
    pd.DataFrame(cells).to_parquet(directory, partition_cols=["id"])
    files = sorted(directory.glob("*/*"))
    for data in (directory, directory / "*" / "*.parquet", directory / "id=*", files):
        assert read_columns(data) == cells
    assert read_columns(files[0]) == {"x": [0.5], "id": ["007"]}


def test_text_files_get_partition_columns(read_columns, write_file, tmp_path):
    for site in "ab":
        write_file("x\n0.5\n", f"site={site}/data.csv")
    assert read_columns(tmp_path) == {"x": [0.5, 0.5], "site": ["a", "b"]}


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_empty_dask_part_file_is_skipped(read_columns, tmp_path, form):
    frame = dd.from_pandas(pd.DataFrame({"x": [0.5, 1.5, 2.5]}), 3).query("x != 1.5")
    if form == "csv":
        frame.to_csv(str(tmp_path), index=False)
    else:
        frame.to_parquet(tmp_path, write_index=False)
    assert read_columns(tmp_path) == {"x": [0.5, 2.5]}


def test_dask_frame_stamp_changes_with_its_source_file(write_file):
    stamps = set()
    for text in ("x\n1\n", "x\n2\n"):
        stamps |= {
            compute_stamp(origin)
            for origin in find_inputs(dd.from_map(pd.read_csv, [write_file(text)]))
        }
    assert len(stamps) == 2


@pytest.mark.parametrize("is_parquet", [False, True])
def test_tensor_column_has_one_channel_per_row_of_its_matrix(tmp_path, is_parquet):
    def save(block):
        table = pa.table(
            {"id": [*"abc"], "acc": pa.FixedShapeTensorArray.from_numpy_ndarray(block)}
        )
        parquet.write_table(table, tmp_path / "a.parquet")
        return tmp_path / "a.parquet" if is_parquet else table

    block = np.random.default_rng(0).normal(size=(3, 2, 6))
    signals = [tsclf.read(save(block))]
    channels_last = save(block.swapaxes(1, 2).copy())
    with pytest.raises(InputError, match="axes='series,time,channel'"):
        tsclf.read(channels_last)
    signals.append(tsclf.read(channels_last, axes="series,time,channel"))
    for result in signals:
        values = [channel.values.reshape(3, 6) for channel in result.channels.values()]
        np.testing.assert_array_equal(np.stack(values, axis=1), block)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[("gain", 2)]] * 3, pa.map_(pa.string(), pa.int64())),
        pa.array([[{"onset": 1.5, "name": "blink"}]] * 3),
        pa.array([[[1, 2], [3]]] * 3),
    ],
    ids=["map", "list of structs", "nested list"],
)
def test_unsupported_nested_column_is_dropped_and_named(tmp_path, caplog, column):
    parquet.write_table(pa.table(PLAIN | {"extra": column}), tmp_path / "a.parquet")
    signals = tsclf.read(tmp_path / "a.parquet", layout="long")
    assert {name: list(c.values) for name, c in signals.channels.items()} == {"x": PLAIN["x"]}
    assert "'extra'" in caplog.text

import numpy as np
import pyarrow as pa
import pytest

from tsclf.io.grouping import group_rows
from tsclf.io.infer.keys import encode_keys


@pytest.mark.parametrize("times", [None, "ties", "rising", "dates"])
@pytest.mark.parametrize("count", [1, 300, 100_000])
def test_rows_are_sorted_by_code_and_time_and_ties_keep_their_order(times, count):
    rng = np.random.default_rng(0)
    codes, ties = rng.integers(count, size=50_000, dtype=np.int32), rng.integers(-9, 9, 50_000)
    times = {"ties": ties / 4, "rising": np.sort(ties), "dates": ties.astype("M8[s]")}.get(times)
    grouping, sizes = group_rows(codes, count, times), np.bincount(codes, minlength=count)
    expected = np.lexsort([codes] if times is None else [times, codes])
    np.testing.assert_array_equal(grouping.get_rows(np.arange(len(codes))), expected)
    np.testing.assert_array_equal([grouping.starts + sizes, grouping.stops], [sizes.cumsum()] * 2)


@pytest.mark.parametrize("text", ["abcabc", "cabcab", "aabbcc", "aaccbb", "aacc", "a" * 99 + "cb"])
def test_keys_are_numbered_by_first_appearance_whatever_their_dictionary(text):
    column = pa.DictionaryArray.from_arrays(["abc".index(key) for key in text], [*"abc"])
    codes, keys = encode_keys(pa.chunked_array([column]))
    assert keys.to_pylist() == list(dict.fromkeys(text))
    assert "".join(keys.take(codes).to_pylist()) == text

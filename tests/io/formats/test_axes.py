"""The axis order of NumPy and MATLAB arrays, and MATLAB structs."""

from itertools import permutations

import numpy as np
import pytest

import tsclf
from tests.io.formats.savers import save_mat, save_mat_73
from tsclf import InputError
from tsclf.core.errors import TsclfWarning

BLOCK = np.random.default_rng(0).normal(size=(5, 3, 40))
AXES = ("series", "channel", "time")
LABELS = np.array([1, 2, 1, 2, 2])


def to_block(signals):
    values = [c.pack().values.reshape(len(signals), -1) for c in signals.channels.values()]
    return np.stack(values, axis=1)


def to_cells(items):
    return np.fromiter(items, object)


def save_array(kind, array, directory):
    if kind in ("npy", "fortran"):
        np.save(directory / "a.npy", np.array(array, order="F" if kind == "fortran" else "C"))
        return directory / "a.npy"
    if kind == "npz":
        np.savez(directory / "a.npz", X=array)
        return directory / "a.npz"
    if kind in ("mat", "mat73"):
        return (save_mat if kind == "mat" else save_mat_73)(directory / "a.mat", {"X": array})
    return list(array) if kind == "list" else array


KINDS = ["memory", "list", "npy", "fortran", "npz", "mat", "mat73"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axes", list(permutations(AXES)), ids=",".join)
def test_every_axis_order_gives_the_same_series(read_columns, tmp_path, kind, axes):
    data = save_array(kind, BLOCK.transpose([*map(AXES.index, axes)]), tmp_path)
    columns = read_columns(data, axes=axes, chunk_rows=2)
    np.testing.assert_array_equal(np.stack(list(columns.values()), axis=1), BLOCK)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axes", ["time,channel", "channel,time", "time,series", "series,time"])
def test_matrix_is_a_recording_or_a_set_of_series(tmp_path, kind, axes):
    data = save_array(kind, BLOCK[0].T if axes.startswith("time") else BLOCK[0], tmp_path)
    expected = BLOCK[:1] if "channel" in axes else BLOCK[0][:, None]
    np.testing.assert_array_equal(to_block(tsclf.read(data, axes=axes)), expected)


@pytest.mark.parametrize("kind", KINDS[:5])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_channels_last_raises_and_the_advised_axes_work(tmp_path, kind, channel_count):
    data = save_array(kind, BLOCK[:, :channel_count].swapaxes(1, 2), tmp_path)
    with pytest.raises(InputError, match=r"40 channels.*such as axes='series,time,channel'"):
        tsclf.read(data)
    signals = tsclf.read(data, axes="series,time,channel")
    np.testing.assert_array_equal(to_block(signals), BLOCK[:, :channel_count])


@pytest.mark.parametrize("kind", KINDS)
def test_axes_of_the_wrong_length_raise(tmp_path, kind):
    with pytest.raises(InputError, match="names 2 axes"):
        tsclf.read(save_array(kind, BLOCK, tmp_path), axes="series,time")


def test_npz_with_series_last_needs_axes(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=BLOCK.transpose(1, 2, 0), y=LABELS)
    with pytest.warns(TsclfWarning, match="axes="), pytest.raises(InputError, match="axes="):
        tsclf.read(path)
    signals = tsclf.read(path, axes="channel,time,series")
    np.testing.assert_array_equal(to_block(signals), BLOCK)
    assert list(signals.labels) == [*LABELS]


@pytest.mark.parametrize("block", [BLOCK, BLOCK[:, :1]], ids=["3 channels", "1 channel"])
@pytest.mark.parametrize("options", [{}, {"channels": "x"}], ids=["default", "channels"])
def test_unused_object_arrays_of_an_npz_are_never_loaded(tmp_path, caplog, block, options):
    unused = {"meta": {"device": "A"}, "notes": to_cells([[1], [2, 3], [], [], []])}
    unused |= {"montage": np.eye(3)} if options else {}
    np.savez(path := tmp_path / "a.npz", x=block.squeeze(), y=LABELS, **unused)
    caplog.set_level("INFO", "tsclf")
    signals = tsclf.read(path, **options)
    np.testing.assert_array_equal(to_block(signals), block)
    assert list(signals.labels) == [*LABELS]
    assert "'meta', 'notes'" in caplog.text


def test_object_array_of_labels_raises(tmp_path):
    np.savez(tmp_path / "a.npz", X=BLOCK, y=LABELS.astype(object))
    with pytest.raises(InputError, match=r"y.npy.*astype\(str\)"):
        tsclf.read(tmp_path / "a.npz")


def test_matlab_cells_of_matrices_need_axes_unless_channels_come_first(tmp_path):
    trials = [BLOCK[0], BLOCK[1][:, :25]]
    results = [tsclf.read(save_mat(tmp_path / "a.mat", {"trials": to_cells(trials)}))]
    path = save_mat(tmp_path / "b.mat", {"trials": to_cells(trial.T for trial in trials)})
    with pytest.raises(InputError, match="such as axes='series,time,channel'"):
        tsclf.read(path)
    results.append(tsclf.read(path, axes="series,time,channel"))
    for signals in results:
        np.testing.assert_array_equal(
            [c.values for c in signals.channels.values()], np.hstack(trials)
        )


@pytest.mark.parametrize("options", [{}, {"window": 5}])
def test_square_matlab_matrix_raises_until_axes_are_given(tmp_path, options):
    path = save_mat(tmp_path / "a.mat", {"X": BLOCK[:, 0, :5].T, "y": LABELS})
    with pytest.raises(InputError, match=r"ambiguous.*axes="):
        tsclf.read(path, **options)
    np.testing.assert_array_equal(to_block(tsclf.read(path, axes="time,series")), BLOCK[:, :1, :5])
    np.testing.assert_array_equal(
        to_block(tsclf.read(path, layout="wide"))[:, 0], BLOCK[:, 0, :5].T
    )


def test_axes_that_contradict_the_matlab_labels_raise(tmp_path):
    path = save_mat(tmp_path / "a.mat", {"X": BLOCK, "y": LABELS})
    with pytest.raises(InputError, match="different lengths"):
        tsclf.read(path, axes="time,series,channel")


def test_struct_fields_have_the_roles_of_variables(tmp_path):
    fields = {"X": BLOCK, "label": LABELS, "subject": [7, 7, 8, 8, 9], "time": np.arange(40)}
    signals = tsclf.read(save_mat(tmp_path / "a.mat", {"data": fields}))
    np.testing.assert_array_equal(to_block(signals), BLOCK)
    assert (list(signals.labels), list(signals.groups)) == ([*LABELS], [7, 7, 8, 8, 9])


def test_label_field_of_a_recording_is_not_a_channel(tmp_path):
    fields = {"acc": BLOCK[0, 0], "label": np.repeat([1, 2], 20), "subject": 7, "fs": 10}
    signals = tsclf.read(save_mat(tmp_path / "a.mat", {"data": fields}), window="2s")
    assert (list(signals.channels), list(signals.labels)) == (["data.acc"], [1, 2])


@pytest.mark.parametrize("is_cell_array", [False, True])
def test_struct_array_has_one_series_per_element_and_one_rate(tmp_path, is_cell_array):
    def save(rates):
        rows = list(zip(BLOCK[:, 0], LABELS, rates, strict=True))
        trials = np.array(rows, [("signal", object), ("label", object), ("fs", object)])
        if is_cell_array:
            trials = to_cells(dict(zip(trials.dtype.names, row, strict=True)) for row in rows)
        return save_mat(tmp_path / "a.mat", {"trials": trials})

    signals = tsclf.read(save([50] * 5))
    np.testing.assert_array_equal(to_block(signals), BLOCK[:, :1])
    assert (list(signals.labels), signals.schema.sampling.rate) == ([*LABELS], 50)
    with pytest.raises(InputError, match=r"different rates in trials.fs: '50', '100'"):
        tsclf.read(save([50] * 4 + [100]))


def test_matlab_vectors_are_one_series_in_the_wide_layout(tmp_path):
    path = save_mat(tmp_path / "a.mat", {"left": BLOCK[0, 0], "right": BLOCK[0, 1]})
    np.testing.assert_array_equal(to_block(tsclf.read(path, layout="wide")), BLOCK[:1, :2])


def test_npz_whose_only_samples_are_objects_raises(tmp_path):
    np.savez(tmp_path / "a.npz", beats=to_cells(BLOCK[:, 0]), y=LABELS)
    with pytest.raises(InputError, match=r"beats.npy.*Pad series"):
        tsclf.read(tmp_path / "a.npz")


def test_many_channels_in_the_default_order_are_read():
    block = np.random.default_rng(0).normal(size=(3, 128, 32))
    np.testing.assert_array_equal(to_block(tsclf.read(block)), block)
    with pytest.warns(TsclfWarning, match="axes='series,time,channel'"):
        np.testing.assert_array_equal(to_block(tsclf.read(block[..., :9])), block[..., :9])

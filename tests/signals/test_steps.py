import numpy as np
import pytest

from tsclf import InputError
from tsclf.core.signals import Channel
from tsclf.core.signals.steps import apply_steps


@pytest.mark.parametrize(
    ("steps", "series", "expected"),
    [
        (["trim_zeros"], [0, 1, 0, 2, 0, 0], [0, 1, 0, 2]),
        (["trim_zeros"], [0, 0], [0]),
        (["zscore"], [1, 3], [-1, 1]),
        (["zscore"], [0.1] * 3, [0, 0, 0]),
        (["minmax"], [2, 4, 6], [0, 0.5, 1]),
        (["minmax"], [2, 2], [0, 0]),
        (["log"], [1 - np.e, 0, np.e - 1], [-1, 0, 1]),
        (["winsorize:0.25"], [0, 1, 2, 3, 100], [1, 1, 2, 3, 3]),
        (["resample:5"], [0, 2, 4], [0, 1, 2, 3, 4]),
        (["trim_zeros", "minmax"], [1, 2, 0], [0, 1]),
        (["zscore", "resample:3"], [], []),
    ],
)
def test_step_values(steps, series, expected):
    channel = apply_steps(Channel.from_series([[5, 7, 9], series]), steps)
    np.testing.assert_allclose(channel[1], expected)


def test_times_are_transformed_with_the_samples():
    channel = Channel.from_lengths([1, 3, 0], [3], np.array([0.0, 2, 4]))
    assert apply_steps(channel, ["trim_zeros", "resample:3"]).hours.tolist() == [0, 1, 2]


@pytest.mark.parametrize("step", ["z-score", "winsorize:0.6", "resample", "resample:0", "log:2"])
def test_invalid_step_is_reported(step):
    with pytest.raises(InputError, match=step):
        apply_steps(Channel.from_series([[1]]), [step])

"""Several channels in one buffer, for the features that relate channels to each other."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

import numpy as np

from tsclf.core.jit import kernel
from tsclf.core.signals import Channel, Floats, Indices
from tsclf.features.families.views import get_view, trim_padding
from tsclf.features.feature import Feature


class ChannelCache(dict[str, Channel]):
    """The channels of one batch by name, with their concatenations cached."""

    def __init__(self, channels: Mapping[str, Channel]) -> None:
        super().__init__(channels)
        self._concatenated: dict[tuple[str, ...], Channel] = {}

    def concatenate(self, names: tuple[str, ...]) -> Channel:
        """Return one channel that holds the series of each of `names` in turn."""
        if names not in self._concatenated:
            channels = [self[name].pack_if_sparse() for name in names]
            self._concatenated[names] = (
                Channel.concat(channels) if len(channels) > 1 else channels[0]
            )
        return self._concatenated[names]


JointColumnWriter = Callable[[ChannelCache, Floats], None]


class ChannelStack(NamedTuple):
    """Series `row` of channel `c` is `values[starts[row, c]:][: lengths[row, c]]`, centred.

    Zero padding is trimmed, and a series with a non-finite sample has length 0.
    """

    values: Floats
    starts: Indices
    lengths: Indices

    @classmethod
    def from_channels(cls, channels: ChannelCache, names: tuple[str, ...], view: str) -> Self:
        joined = get_view(view)(trim_padding(channels.concatenate(names)))
        lengths = joined.lengths
        starts, values = lengths.cumsum() - lengths, np.empty(lengths.sum())
        _center_series(joined.values, joined.starts, starts, lengths, values)
        starts, lengths = (a.reshape(len(names), -1).T.copy() for a in (starts, lengths))
        return cls(values, starts, lengths)


def compile_by_stack(
    features: Mapping[int, Feature],
    compile_view: Callable[[Mapping[int, Feature], Mapping[str, int]], Callable[..., None]],
) -> JointColumnWriter:
    """Group `features` by their `of` parameter. `compile_view` gets each channel's index."""
    jobs = []
    for view in dict.fromkeys(feature.params["of"] for feature in features.values()):
        view_features = {column: f for column, f in features.items() if f.params["of"] == view}
        names = tuple(
            sorted({name for feature in view_features.values() for name in feature.channels})
        )
        jobs.append(
            (view, names, compile_view(view_features, {name: i for i, name in enumerate(names)}))
        )

    def fill(channels: ChannelCache, out: Floats) -> None:
        for view, names, run in jobs if len(out) else ():
            run(ChannelStack.from_channels(channels, names, view), out)

    return fill


@kernel
def _center_series(
    source: Floats, source_starts: Indices, starts: Indices, lengths: Indices, values: Floats
) -> None:
    for row in range(len(starts)):
        samples, x = source[source_starts[row] :], values[starts[row] : starts[row] + lengths[row]]
        if len(x):
            # Relative to the first sample, so that a constant series becomes exactly 0.
            total = 0.0
            for i in range(len(x)):
                x[i] = samples[i] - samples[0]
                total += x[i]
            x -= total / len(x)
            lengths[row] *= np.isfinite(total)

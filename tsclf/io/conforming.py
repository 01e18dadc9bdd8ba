"""Conforming `Signals` that were read without a model to the model's schema."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Channel, Schema, Signals
from tsclf.core.signals.gaps import fill_gaps
from tsclf.io import names
from tsclf.io.infer import wide
from tsclf.io.infer.keys import encode_categories
from tsclf.io.infer.sampling import MAX_SLOWDOWN
from tsclf.io.time_axis import RATE_TOLERANCE


def conform_signals(signals: Signals, model: Schema) -> Signals:
    """Return `signals` with the model's channels, sentinels, rate and side column types."""
    signals = _match_channels(signals, model)
    if sentinels := model.missing.numeric_sentinels:
        signals = fill_gaps(signals, model.missing.gaps, sentinels)
    return _convert_side(_resample(signals, model), model)


def _match_channels(signals: Signals, model: Schema) -> Signals:
    runs = signals.schema.roles.wide_columns if signals.schema else {}
    is_same = model.channels == (*signals.channels,) and runs in ({}, model.roles.wide_columns)
    if is_same or not model.channels:
        return signals
    owner = f"Each of the series {format_values(signals.ids, 3)}"
    channels = {}
    for name, match in names.match_channels(model.channels, [*signals.channels], owner).items():
        channel, run = signals.channels[match], runs.get(match)
        expected = model.roles.wide_columns.get(name, ())
        if run and set(run) != set(expected):
            wide.validate_same_run(run, name, model, "The table")
        elif run and run != expected:
            if (channel.lengths != len(run)).any():
                raise InputError(
                    f"The columns {format_values(run, 3)} are in another order than in training. "
                    "Pass the file or the frame itself, which is then matched by name."
                )
            matrix = channel.pack().values.reshape(len(channel), -1)
            channel = Channel.from_matrix(matrix[:, pd.Index(run).get_indexer(expected)])
        channels[name] = channel
    schema = signals.schema
    if schema and runs:  # so that conforming the result again changes nothing
        schema = replace(schema, roles=replace(schema.roles, wide_columns={}))
    return replace(signals, channels=channels, schema=schema)


def _resample(signals: Signals, model: Schema) -> Signals:
    schema = signals.schema or Schema()
    actual, expected, stride = schema.sampling, model.sampling, 1.0
    if actual.rate and expected.rate:
        stride = actual.rate / expected.rate
    elif actual.is_regular and expected.is_regular and schema.roles.time == model.roles.time:
        stride = expected.period / actual.period if expected.period and actual.period else 1.0
    if abs(stride - 1) <= RATE_TOLERANCE:
        return signals
    problem = f"The series were sampled at {stride:.3g} times the model's rate"
    if stride < 1 / MAX_SLOWDOWN:
        raise InputError(
            f"{problem}, which is too slow. Train at the lower rate with {format_option('rate')}."
        )
    size, expected_size = schema.windowing.size, model.windowing.size
    if size and expected_size:
        if abs(size / stride - expected_size) > 1:
            raise InputError(
                f"{problem}, so their windows have another duration. Read them with "
                f"{format_option('window', round(expected_size * stride))}."
            )
        stride = size / expected_size
    from tsclf.io.resampling import resample_by_stride

    strides = np.full(len(signals), stride)
    channels = {name: resample_by_stride(c, strides) for name, c in signals.channels.items()}
    signals = replace(signals, channels=channels, schema=replace(schema, sampling=expected))
    return fill_gaps(signals)


def _convert_side(signals: Signals, model: Schema) -> Signals:
    side = signals.side
    for name, side_type in model.roles.side.items():
        if side is None or name not in side:
            continue
        is_numeric = pd.api.types.is_numeric_dtype(side[name])
        if side_type == "category" and is_numeric:
            text = encode_categories(pa.array(side[name])).cast(pa.large_string())
            side = side.assign(**{name: text.to_pandas().set_axis(side.index)})
        elif side_type == "number" and not is_numeric:
            try:
                side = side.astype({name: float})
            except ValueError as error:
                raise InputError(f"The model needs numbers in side={name!r}: {error}.") from None
    return signals if side is signals.side else replace(signals, side=side)

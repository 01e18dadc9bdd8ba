"""Inference of the sampling period and window size, and their comparison with a model's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsclf.core.config.data import DataConfig
from tsclf.core.config.durations import parse_duration_seconds
from tsclf.core.errors import InputError, format_option
from tsclf.core.signals.schema import Sampling, Schema, Windowing
from tsclf.io import names, time_axis
from tsclf.io.formats.cells import combine_chunks
from tsclf.io.grouping import encode_by_first_appearance
from tsclf.io.infer.keys import encode_keys
from tsclf.io.time_axis import MIN_STEP_COUNT, RATE_TOLERANCE, ClockFit, fit_clock

MAX_SLOWDOWN = 1.5
"""The largest ratio of a recording's period to the model's."""

_MAX_RECORDINGS, _MAX_ROWS = 32, 1_000_000
_MAX_PACKET_SECONDS = 0.6
_JITTER_TOLERANCE = 0.49

type TimesByKind = Mapping[str | None, list[NDArray[Any]]]
"""For each kind, the sorted times of the first recordings."""


def collect_times(tables: Iterable[pa.Table]) -> dict[str | None, list[NDArray[Any]]]:
    """Return the sorted times of the first recordings of each kind, in order of appearance."""
    collectors: dict[str | None, _TimeCollector] = defaultdict(_TimeCollector)
    for rows in tables:
        if "kind" not in rows.column_names:
            collectors[None].add(rows)
            continue
        codes, kinds = encode_keys(rows["kind"])
        for code, kind in enumerate(kinds.to_pylist()):
            collectors[str(kind)].add(rows, codes == code)
    return {kind: collector.get_times() for kind, collector in collectors.items()}


class _TimeCollector:
    """Collects the times of the first ids, wherever their rows are."""

    def __init__(self) -> None:
        self._ids: list[Any] = []
        self._indices: list[NDArray[Any]] = []
        self._times: list[NDArray[Any]] = []

    def add(self, rows: pa.Table, mask: NDArray[np.bool_] | None = None) -> None:
        if "time" not in rows.column_names or sum(map(len, self._times)) > _MAX_ROWS:
            return
        ids, times = combine_chunks(rows["id"]).dictionary_encode(), rows["time"].to_numpy()
        codes = ids.indices.to_numpy()
        if mask is not None:
            codes, times = codes[mask], times[mask]
        if len(self._ids) < _MAX_RECORDINGS:
            first_codes = encode_by_first_appearance(codes)[1][:_MAX_RECORDINGS]
            new_ids = ids.dictionary.take(first_codes).to_pylist()
            self._ids = list(dict.fromkeys(self._ids + new_ids))[:_MAX_RECORDINGS]
        indices = pc.index_in(ids.dictionary, pa.array(self._ids, ids.dictionary.type))
        indices = indices.fill_null(-1).to_numpy()
        selected = np.flatnonzero((indices >= 0)[codes])
        self._indices.append(indices[codes[selected]])
        self._times.append(times[selected])

    def get_times(self) -> list[NDArray[Any]]:
        if not self._ids:
            return []
        indices, times = np.concatenate(self._indices), np.concatenate(self._times)
        return [np.sort(times[indices == index]) for index in range(len(self._ids))]


def infer_sampling(
    times: TimesByKind, rate: float | None, options: DataConfig, schema: Schema, model: Schema
) -> tuple[Sampling, dict[str, str]]:
    """Complete `schema.sampling`, and return the evidence. `rate` is the option or the file's."""
    times = {kind: recordings for kind, recordings in times.items() if recordings}
    time_names = {names.normalize_name(each.roles.time or "") for each in (schema, model)}
    is_same_column = bool(times) and len(time_names) == 1
    unit, unit_evidence = _choose_time_unit(times, rate, options, schema, model, is_same_column)
    firsts = [recordings[0][:100] for recordings in times.values()]
    count = min(map(len, firsts), default=0)
    is_aligned = all(np.array_equal(first[:count], firsts[0][:count]) for first in firsts)
    has_clock = unit_evidence != time_axis.UNIT_FROM_RATE
    max_interval = _MAX_PACKET_SECONDS / unit if unit and is_aligned and has_clock else 0
    fits = {kind: _fit_common_clock(recordings, max_interval) for kind, recordings in times.items()}
    fits = {kind: fit for kind, fit in fits.items() if fit.period > 0}
    fastest = min(fits.values(), default=ClockFit(np.nan if times else 1.0, True, is_exact=True))
    has_duration = isinstance(options.window, str) or isinstance(options.step, str)
    if rate and unit and fastest.is_even and _is_different(fastest.period, 1 / (rate * unit)):
        rate = options.rate  # a title states a nominal rate, and the times are measured

    if model.channels:
        sampling, evidence = _convert_period(model.sampling, unit, is_same_column), "the model"
        if has_duration and not sampling.period:
            sampling = replace(sampling, period=fastest.period)
        if count > 5 * sampling.packet_size or fastest.packet_size > 1:
            sampling = replace(sampling, packet_size=fastest.packet_size)
    elif fastest.period > 0 and (times or rate):
        period = 1 / (rate * unit) if rate and unit else _round_period(fastest, unit)
        evidence = "stated" if rate and unit else "fitted to the times of the first recordings"
        is_even = all(fit.is_even for fit in fits.values())
        if unit and options.window and not (is_even or has_duration or options.rate):
            _validate_one_rate(times, unit, max_interval)
        periods = {kind: fit.period for kind, fit in fits.items()}
        if is_forced := bool(options.rate and not is_even):  # as in a log written on change
            for kind in fits:
                steps = (np.diff(each).astype(float) for each in times[kind] if len(each) > 1)
                periods[kind] = max(np.quantile(each, 0.9, method="lower") for each in steps)
        ratios = {kind or "": float(step / period) for kind, step in periods.items()}
        ratios = {kind: ratio for kind, ratio in ratios.items() if ratio > 1 + RATE_TOLERANCE}
        sampling = Sampling(
            period=period,
            is_regular=is_even and bool(unit or period != 1) and bool(options.window or not ratios),
            is_timed=is_forced or not is_aligned or _is_different(fastest.period, period),
            period_ratios=ratios,
            jitter_tolerance=_JITTER_TOLERANCE,
            packet_size=fastest.packet_size,
        )
    else:
        sampling, evidence = Sampling(), "the data has no time steps and states no rate"
    is_timed = bool((sampling.is_timed or has_duration) and options.window and sampling.period)
    grid_period = sampling.period if sampling.is_regular or is_timed else None
    sampling = replace(
        sampling,
        rate=float(f"{1 / (unit * grid_period):.12g}") if unit and grid_period else None,
        time_unit=None if schema.sampling.time_format else unit,
        is_unit_explicit=bool(options.time_unit),
        time_format=schema.sampling.time_format,
        period_unit=unit,
        is_timed=is_timed,
    )
    if unit and fastest.packet_size > 1 and is_other_rate(sampling, fastest.period):
        packet_rate = time_axis.round_rate(1 / (fastest.period * unit))
        raise InputError(
            f"The times of {schema.roles.time!r} come in packets of {fastest.packet_size} rows, "
            f"which cannot be resampled by time. Set {format_option('time', 'none')} and "
            f"{format_option('rate', packet_rate)}, or {format_option('id')} if those rows are "
            "of different recordings."
        )
    return sampling, {"time_unit": unit_evidence, "rate": evidence}


def _choose_time_unit(
    times: TimesByKind,
    rate: float | None,
    options: DataConfig,
    schema: Schema,
    model: Schema,
    is_same_column: bool,
) -> tuple[float | None, str]:
    """Return the seconds per time unit, or per row without times, and the evidence."""
    if options.time_unit and not times:
        raise InputError(
            f"{format_option('time_unit', options.time_unit)} needs a time column. Name it with "
            f"{format_option('time')}, or give {format_option('rate')} instead."
        )
    if options.time_unit and not schema.sampling.time_format:
        return time_axis.SECONDS_PER_UNIT[options.time_unit], "the option"
    if schema.sampling.time_unit:
        return schema.sampling.time_unit, "the file format"
    if not times:
        rate = rate or model.sampling.rate
        return rate and 1 / rate, "there is no time column, so time counts rows"
    model_unit = model.sampling.time_unit if is_same_column else None
    if model_unit and model.sampling.is_unit_explicit and not schema.sampling.time_format:
        return model_unit, "the model"
    longest = [max(recordings, key=len) for recordings in times.values()]
    sample = min(longest, key=lambda each: np.nan_to_num(fit_clock(each).period, nan=np.inf))
    seconds = parse_duration_seconds(options.window) if isinstance(options.window, str) else 0
    return time_axis.infer_time_unit(schema.roles.time or "", sample, rate, seconds, model_unit)


def _fit_common_clock(recordings: list[NDArray[Any]], max_packet_interval: float) -> ClockFit:
    """Return the median clock, which is even only if the recordings share its period."""
    fits = [(fit_clock(times, max_packet_interval), len(times)) for times in recordings]
    measured = [fit for fit, count in fits if count > MIN_STEP_COUNT]
    even = [fit for fit in measured if fit.is_even]
    if not (pool := sorted(even or [fit for fit, _ in fits if fit.period > 0])):
        return ClockFit(np.nan, False)
    median = pool[(len(pool) - 1) // 2]
    is_shared = not any(_is_different(fit.period, median.period) for fit in even)
    return median._replace(is_even=is_shared and 2 * len(even) > len(measured))


def _validate_one_rate(times: TimesByKind, unit: float, max_interval: float) -> None:
    """Windows that count rows would differ in duration between recordings at different rates."""
    for recordings in times.values():
        fits = [fit_clock(t, max_interval) for t in recordings if len(t) > 4 * MIN_STEP_COUNT]
        rates = [float(f"{1 / (fit.period * unit):.3g}") for fit in fits if fit.is_even]
        if 2 * len(rates) > len(fits) and max(rates) > 1.1 * min(rates):
            raise InputError(
                f"The recordings are sampled at {min(rates):g} to {max(rates):g} Hz, so their "
                f"windows would differ in duration. Resample them with "
                f"{format_option('rate', min(rates))}, or ignore the times with "
                f"{format_option('time', 'none')}."
            )


def _convert_period(trained: Sampling, unit: float | None, is_same_column: bool) -> Sampling:
    """Express the model's period in this input's unit, if the two units are comparable."""
    if trained.period and unit and trained.period_unit:
        return replace(trained, period=float(f"{trained.period * trained.period_unit / unit:.12g}"))
    is_comparable = is_same_column and unit == trained.period_unit
    return trained if is_comparable else replace(trained, period=None)


def _round_period(fit: ClockFit, unit: float | None) -> float:
    if unit:
        rate = 1 / (fit.period * unit)
        if (rounded := time_axis.round_rate(rate, fit.is_exact)) != rate or rounded % 1 == 0:
            return float(f"{1 / (rounded * unit):.15g}")
    return float(f"{fit.period:.10g}")


def infer_windowing(options: DataConfig, sampling: Sampling, owner: str) -> Windowing:
    """Convert the options `window` and `step` to sample counts."""
    counts = []
    for name, span in (("window", options.window), ("step", options.step or options.window)):
        if isinstance(span, str) and not (sampling.period_unit and sampling.period):
            raise InputError(
                f"{format_option(name, span)} is a duration, but the sampling rate of {owner} is "
                f"unknown. Give it in Hz with {format_option('rate')}, or give the unit of a "
                f"numeric time column with {format_option('time_unit')}."
            )
        seconds = (sampling.period_unit or 1) * (sampling.period or 1)
        count = round(parse_duration_seconds(span) / seconds) if isinstance(span, str) else span
        counts.append(count)
        if count == 0:
            raise InputError(
                f"{format_option(name, span)} is shorter than one sample of {owner} at "
                f"{1 / seconds:.4g} Hz. Lengthen it, or set {format_option('time_unit')} if that "
                "rate is wrong."
            )
    return Windowing(counts[0], counts[1], options.outage, has_last_window=True)


def _is_different(period: float, reference: float) -> bool:
    return abs(period / reference - 1) > RATE_TOLERANCE


def measure_period(times: NDArray[Any], expected: float | None, sampling: Sampling) -> ClockFit:
    """Fit the clock of one recording, allowing for rounding error around `expected`."""
    fit = fit_clock(times)
    if not (expected and fit.period > 0) or abs(fit.period / expected - 1) < 1e-6:
        return fit
    steps = (times[1:] - times[:-1]).astype(float)
    if not sampling.jitter_tolerance:  # a format 2 model stores the median step as its period
        median = time_axis.get_lower_median(steps)
        return fit if _is_different(median, expected) else fit._replace(period=median)
    tolerance = sampling.jitter_tolerance * (1 if fit.is_exact else 2)
    is_consistent = abs(steps.sum() / expected - len(steps)) <= tolerance
    return fit._replace(period=expected) if is_consistent else fit


def is_other_rate(sampling: Sampling, period: float) -> bool:
    """Return whether a recording with this `period` must be resampled."""
    counts_rows = period == 1 and not sampling.period_unit
    if not sampling.period or counts_rows or not (sampling.is_regular or sampling.is_timed):
        return False
    return _is_different(period, sampling.period)


def format_rate(period: float, unit: float | None) -> str:
    return f"at {1 / (period * unit):.4g} Hz" if unit else f"every {period:.4g}"


def validate_min_rate(sampling: Sampling, period: float, kind: str | None, owner: str) -> None:
    """Reject a recording that lacks frequencies which the other series have."""
    expected = (sampling.period or np.inf) * sampling.period_ratios.get(kind or "", 1)
    if is_other_rate(sampling, period) and period > MAX_SLOWDOWN * expected:
        unit = sampling.period_unit
        rate = float(f"{1 / (period * unit):.4g}") if unit else None
        advice = format_option("rate", rate)
        if not sampling.is_regular:
            advice += f", or interpolate with {format_option('rate', sampling.rate)}"
        raise InputError(
            f"{owner}{f' ({kind})' if kind else ''} is sampled {format_rate(period, unit)}, which "
            f"is too slow a rate for series sampled {format_rate(expected, unit)}. Train at the "
            f"lower rate with {advice}. If the times are wrong, set "
            f"{format_option('time_unit')} or {format_option('time', 'none')}."
        )

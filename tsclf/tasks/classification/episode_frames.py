"""Converts tables of window predictions to tables of episodes."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import format_option, warn
from tsclf.core.signals import Floats, Indices
from tsclf.episodes import EpisodeFinder

log = logging.getLogger(__name__)

_MAX_LOGGED_RECORDINGS = 10


def iter_episode_frames(
    finder: EpisodeFinder,
    predict_codes: Callable[[Floats, pd.DataFrame], Indices],
    labels: NDArray[Any],
    frames: Iterable[pd.DataFrame],
) -> Iterator[pd.DataFrame]:
    """Yield the episodes of the windows in `frames`, and finally log the time per class."""
    durations, too_short_count = [], 0
    for windows in _rechunk_by_recording(frames):
        proba = windows.filter(regex="^proba_").to_numpy()
        episodes = finder.find(windows, proba, predict_codes(proba, windows))
        yield episodes.to_frame(labels, proba)
        too_short_count += int((episodes.spans.is_segment_start & episodes.is_too_short).sum())
        keys = [episodes.spans.ids, labels[episodes.codes]]
        durations.append(pd.Series(episodes.spans.durations).groupby(keys, sort=False).sum())
    _log_time_fractions(pd.concat(durations))
    if too_short_count:
        warn(
            f"{too_short_count:,} recording(s), or segments between outages, are shorter than "
            f"{format_option('min_duration', finder.min_duration)}, and have no episode."
        )


def _rechunk_by_recording(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Rechunk `frames`, so that no recording spans two of them."""
    pending: list[pd.DataFrame] = []
    for frame in filter(len, frames):
        ids = frame["id"].to_numpy()
        last_start = int((ids == ids[-1]).argmax())
        if last_start or (pending and pending[0]["id"].iloc[0] != ids[-1]):
            yield pd.concat([*pending, frame[:last_start]], ignore_index=True)
            pending = []
        pending.append(frame[last_start:])
    if pending:
        yield pd.concat(pending, ignore_index=True)


def _log_time_fractions(durations: pd.Series) -> None:
    """`durations` is indexed by id and class."""
    by_id = {
        str(name): class_durations.droplevel(0)
        for name, class_durations in durations.groupby(level=0, sort=False)
    }
    logged = by_id if 1 < len(by_id) <= _MAX_LOGGED_RECORDINGS else {}
    for name, class_durations in (logged | {"all": durations.groupby(level=1).sum()}).items():
        fractions = (class_durations / class_durations.sum()).sort_values(ascending=False)
        log.info(
            "Share of the time (%s): %s",
            name,
            ", ".join(f"{k} {v:.1%}" for k, v in fractions.items()),
        )

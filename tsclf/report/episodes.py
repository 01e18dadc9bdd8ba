"""The report section on episodes: their scores, and a timeline of truth against prediction."""

from collections.abc import Mapping

import pandas as pd

from tsclf.metrics.labels import format_labels
from tsclf.report.blocks import Section, Table
from tsclf.report.figure import Figure, build_layer, encode_nominal
from tsclf.report.text import format_percent, format_value
from tsclf.report.timeline import encode_times, sample_recordings

_MAX_EPISODES_PER_RECORDING = 400
_THEME_COLOR_COUNT = 8


def build_episode_section(
    scores: pd.DataFrame,
    true: pd.DataFrame,
    predicted: pd.DataFrame,
    windows: pd.DataFrame | None = None,
    *,
    delay_unit: str = "s",
    accuracy: Mapping[str, float] | None = None,
) -> Section:
    """`scores` has one row per class, followed by one for all classes.

    `true`, `predicted` and the unsmoothed `windows` have `id`, `start`, `end` and `label`.
    `accuracy` holds the window accuracy before (`windows`) and after (`episodes`) smoothing.
    """
    *class_rows, total = scores.to_dict("records")
    del total["class"]
    rate, delay = total["false_alarms_per_hour"], total["delay"]
    summary = (
        f"Episodes: {total['found']:,} of {total['true']:,} found, {total['missed']:,} missed, "
        f"{total['false_alarms']:,} false alarms"
        + ("" if pd.isna(rate) else f" ({format_value(rate, '.3g')} an hour)")
        + ("" if pd.isna(delay) else f", median delay {format_value(delay, '.3g')} {delay_unit}")
    )
    intro = f"{summary}."
    if accuracy:
        intro += (
            f" The window accuracy is {format_percent(accuracy['episodes'])} after smoothing into "
            f"episodes, and {format_percent(accuracy['windows'])} before."
        )
    table = Table(
        "episodes",
        "Each class",
        scores,
        "An episode is a contiguous run of one class. A true one is found if a predicted one of "
        "its class overlaps it, and a predicted one that overlaps no true one is a false alarm. "
        "The delay is the median time from the start of a true episode until it is found.",
        {"false_alarms_per_hour": ",.2f", "delay": ",.3g"},
        max_rows=500,
        column_titles={"delay": f"delay ({delay_unit})"},
    )
    lanes = {"True": true, "Episodes": predicted}
    if windows is not None:
        lanes["Windows"] = windows
    metrics = total | {"delay_unit": delay_unit, "accuracy": accuracy}
    metrics["per_class"] = {str(row.pop("class")): row for row in class_rows}
    items: list[Figure | Table] = [_plot_timeline(lanes), table]
    return Section("episodes", "Episodes", items, intro, metrics, ["", summary])


def _plot_timeline(lanes: Mapping[str, pd.DataFrame]) -> Figure:
    spans = pd.concat([frame.assign(lane=lane) for lane, frame in lanes.items()], ignore_index=True)
    (starts, axis), (ends, _) = encode_times(spans["start"], "start"), encode_times(spans["end"])
    frame = pd.DataFrame(
        {"recording": spans["id"].astype(str), "lane": spans["lane"], "start": starts, "end": ends}
    ).assign(label=format_labels(spans["label"]))
    recording_ids, caption_suffix = sample_recordings(frame["recording"].value_counts().index)
    recordings = [frame[frame["recording"] == name] for name in recording_ids]
    labels = sorted(set(frame["label"]), key=lambda label: (len(label), label))
    scheme = {"scheme": "tableau20"} if len(labels) > _THEME_COLOR_COUNT else {}
    spec = build_layer(
        {"type": "bar", "height": {"band": 0.8}},
        x=axis,
        x2={"field": "end"},
        y=encode_nominal("lane", scale={"domain": list(lanes)}),
        color=encode_nominal("label", scale={"domain": labels} | scheme, legend={"columns": 12}),
        tooltip=[encode_nominal("label", "Class")],
    )
    spec["height"] = 44 * len(lanes)
    caption = f"The recordings are in descending order of their episode count.{caption_suffix}"
    if max(map(len, recordings)) > _MAX_EPISODES_PER_RECORDING:
        caption += f" A long one is drawn up to its first {_MAX_EPISODES_PER_RECORDING} episodes."
    data = pd.concat(map(_truncate_episodes, recordings))
    return Figure("timeline", "Truth against prediction", data, spec, caption, "recording", True)


def _truncate_episodes(episodes: pd.DataFrame) -> pd.DataFrame:
    if len(episodes) <= _MAX_EPISODES_PER_RECORDING:
        return episodes
    last_start = episodes["start"].nsmallest(_MAX_EPISODES_PER_RECORDING).max()
    episodes = episodes[episodes["start"] <= last_start]
    cutoff = episodes["end"][episodes["start"] == last_start].min()
    return episodes.assign(end=episodes["end"].clip(upper=cutoff))

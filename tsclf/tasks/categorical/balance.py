"""The profile's bar chart of the share of the series in each class."""

from collections.abc import Mapping

import pandas as pd

from tsclf.report.figure import NAME_AXIS, Figure, build_layer, encode_nominal, encode_quantitative
from tsclf.report.profile.figures import MAX_PLOTTED_CLASSES


def plot_class_balance(
    counts_by_data: Mapping[str, pd.Series], sizes: Mapping[str, int], title: str
) -> Figure:
    """`sizes` holds the number of series in each data set."""
    frames = (
        pd.DataFrame({"data": data, "series": counts, "share": counts / sizes[data]})
        for data, counts in counts_by_data.items()
    )
    frame = pd.concat(f[:MAX_PLOTTED_CLASSES] for f in frames).reset_index(names="class")
    spec = build_layer(
        {"type": "bar", "height": {"band": 0.85}},
        x=encode_quantitative("share", "Share of the series", axis={"format": "%"}),
        y=encode_nominal("class", axis=NAME_AXIS),
        tooltip=[
            encode_nominal("class", "Class"),
            encode_quantitative("series", "Series", format=","),
        ],
    )
    if len(counts_by_data) > 1:
        spec["encoding"] |= {"color": encode_nominal("data"), "yOffset": encode_nominal("data")}
    return Figure("balance", title, frame, spec | {"height": max(140, 16 * len(frame))})

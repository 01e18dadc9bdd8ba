"""Recovery of the recordings that pre-cut, overlapping windows came from."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices, SeriesMetadata, Signals

BatchMapper = Callable[[Callable[[Signals], Any]], list[Any]]
"""Applies a function to consecutive batches of all series, as `Dataset.map_batches` does."""


def locate_overlapping_series(
    series: SeriesMetadata, map_batches: BatchMapper
) -> dict[str, Indices]:
    """Return each series' `recording`, `start` and `end`, or nothing if no series overlap."""
    from tsclf.core.signals.run_hashes import EdgeIndex

    lengths = series.lengths[min(series.lengths)].to_numpy()
    heads, tails = series.frame[["hash:head", "hash:tail"]].to_numpy().T
    batches = map_batches(EdgeIndex.from_edges(heads, tails, lengths).find_segments)
    first_rows = np.cumsum([0, *(count for count, _ in batches)])
    segments = pd.concat(
        table.assign(row=table["row"] + first)
        for (_, table), first in zip(batches, first_rows, strict=False)
    )
    rows, offsets, hashes = segments.to_numpy().T
    first = find_first_occurrences(hashes)
    is_edge = rows != rows[first]
    sources, targets = rows[first][is_edge], rows[is_edge]
    shifts = (offsets[first] - offsets)[is_edge]
    # Whole copies are the concern of duplicates.py, which knows when an equal shape is one.
    if not (is_overlap := (shifts != 0) | (lengths[sources] != lengths[targets])).any():
        return {}
    is_chained = np.zeros(len(series), dtype=bool)
    is_chained[sources[is_overlap]] = is_chained[targets[is_overlap]] = True
    is_used = is_chained[sources] | is_chained[targets]
    recordings, starts = _solve_starts(
        sources[is_used], targets[is_used], shifts[is_used], len(series)
    )
    return {"recording": recordings, "start": starts, "end": starts + lengths - 1}


def _solve_starts(
    sources: Indices, targets: Indices, shifts: Indices, count: int
) -> tuple[Indices, Indices]:
    """Return components and starts, given that start[target] - start[source] = shift."""
    from scipy.sparse.csgraph import breadth_first_order

    components = label_components(sources, targets, count)
    roots = np.unique(components, return_index=True)[1]
    # One extra node is the parent of every root, so that a single search covers all components.
    graph = _build_graph(
        np.append(sources, roots), np.append(targets, [count] * len(roots)), count + 1
    )
    parents = breadth_first_order(graph, count, directed=False)[1].astype(np.int64)
    parents[count] = count
    starts = np.zeros(count + 1, np.int64)
    for child, parent, shift in ((targets, sources, shifts), (sources, targets, -shifts)):
        is_tree_edge = parents[child] == parent
        starts[child[is_tree_edge]] = shift[is_tree_edge]
    while (parents != count).any():  # pointer doubling
        starts, parents = starts + starts[parents], parents[parents]
    return components, starts[:count]


def find_first_occurrences(values: Indices) -> Indices:
    """Return for each of `values` the lowest index that holds the same value."""
    codes, distinct = pd.factorize(values)
    first_indices = np.empty(len(distinct), np.int64)
    first_indices[codes[::-1]] = np.arange(len(codes))[::-1]
    return first_indices[codes]


def label_components(sources: Indices, targets: Indices, count: int) -> Indices:
    """Return the connected component of each of `count` nodes, numbered by first appearance."""
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(_build_graph(sources, targets, count), directed=False)[1]
    return pd.factorize(labels)[0]


def _build_graph(sources: Indices, targets: Indices, count: int) -> Any:
    from scipy.sparse import csr_array

    edges = sources.astype(np.int32), targets.astype(np.int32)
    return csr_array((np.ones(len(sources)), edges), shape=(count, count))

"""Grouping rows into batches of complete series, in bounded memory.

Workers scan the ids of each piece, and the client assigns series to batches. A batch then reads
only the pieces with its rows. If ids are interleaved, the rows are first shuffled to scratch files.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.files import ResolvedPath
from tsclf.io import source
from tsclf.io.assembly import add_row_ids
from tsclf.io.formats.skipping import SkipCounts
from tsclf.io.grouping import group_rows
from tsclf.io.infer.fields import Piece
from tsclf.io.infer.keys import KeyStatistics, encode_keys, hash_keys
from tsclf.io.partitions.scratch import Spill, write_spill
from tsclf.io.source import MIN_SERIES_WEIGHT, Mapper

_MAX_READS = 3
"""Shuffle if each piece would otherwise be read more often than this."""
_PIECES_PER_SHUFFLE = 16

Hashes = NDArray[np.uint64]
"""A hash collision is harmless: the two ids only share a batch."""


@dataclass(frozen=True)
class Partition:
    """The rows of these pieces, or only those whose id has a hash in `keep`."""

    pieces: Sequence[Piece]
    weight: int
    series: int
    keep: Hashes | None = None
    first: int = 0
    """The index of its first row, which is the id if rows have none."""

    def iter_tables(self) -> Iterator[pa.Table]:
        for piece in self.pieces:
            rows = piece.load()
            if self.keep is not None:
                codes, ids = encode_keys(rows["id"])
                rows = rows.filter(np.isin(hash_keys(ids), self.keep)[codes])
            yield rows

    def load_rows(self) -> pa.Table:
        return add_row_ids(pa.concat_tables(self.iter_tables()), self.first)


class KeyScan(NamedTuple):
    """`series` has a row for each id, in the order of first appearance."""

    statistics: KeyStatistics
    series: pd.DataFrame
    skip_counts: SkipCounts


def scan_keys(bundle: Iterable[tuple[int, tuple[Piece, float]]], columns: Sequence[str]) -> KeyScan:
    """Scan the keys of some numbered pieces."""
    return merge_key_scans(_scan_piece(number, *sized, columns) for number, sized in bundle)


def _scan_piece(number: int, piece: Piece, samples: float, columns: Sequence[str]) -> KeyScan:
    """A piece without ids counts as one series."""
    rows = piece.load(columns)
    hashes, counts = np.array([number], np.uint64), np.array([len(rows)])
    if "id" in rows.column_names:
        codes, ids = encode_keys(rows["id"])
        hashes, counts = hash_keys(ids), np.bincount(codes)
    weights = counts * (samples / max(len(rows), 1))
    series = {"hash": hashes, "rows": counts, "weight": weights, "first": number, "last": number}
    frame = pd.DataFrame(series)[counts > 0]
    return KeyScan(KeyStatistics.from_table(rows), frame, SkipCounts.from_table(rows))


def merge_key_scans(scans: Iterable[KeyScan]) -> KeyScan:
    def merge_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
        totals = {"rows": "sum", "weight": "sum", "first": "min", "last": "max"}
        return pd.concat(frames).groupby("hash", sort=False, as_index=False).agg(totals)

    statistics, frames, pending_count, skipped = KeyStatistics(), [], 0, SkipCounts()
    for scan_statistics, series, counts in scans:
        statistics |= scan_statistics
        skipped += counts
        frames.append(series)
        pending_count += len(series)
        if pending_count > max(len(frames[0]), 200_000):
            frames, pending_count = [merge_frames(frames)], 0
    return KeyScan(statistics, merge_frames(frames), skipped)


def build_partitions(
    pieces: Sequence[Piece], series: pd.DataFrame, has_ids: bool, run: Mapper, scratch: ResolvedPath
) -> list[Partition]:
    first, last = series["first"].to_numpy(), series["last"].to_numpy()
    weights = np.maximum(series["weight"], MIN_SERIES_WEIGHT * (1 if has_ids else series["rows"]))
    weights = weights.to_numpy()
    before = np.cumsum(weights) - weights
    has_no_split_series = (first == last).all()
    if has_no_split_series:
        before = before[np.searchsorted(first, first)]
    # A recording that exceeds the batch size gets a separate batch, so that it can be streamed.
    is_start = np.diff(before // source.PART_SAMPLES, prepend=-1) > 0
    if not has_no_split_series:
        is_start |= weights > source.PART_SAMPLES
    starts = np.flatnonzero(is_start)
    totals = np.add.reduceat(weights, starts).astype(int).tolist()
    sizes = list(zip(totals, np.diff(starts, append=len(series)).tolist(), strict=True))
    lows, highs = first[starts], np.maximum.reduceat(last, starts) + 1

    if (highs - lows).sum() > _MAX_READS * len(pieces):
        assignment = pd.Series(np.cumsum(is_start) - 1, series["hash"].to_numpy())
        return _shuffle_partitions(pieces, assignment, sizes, run, scratch)
    batch_hashes = np.split(series["hash"].to_numpy(), starts[1:])
    numbers = (series["rows"].cumsum() - series["rows"]).to_numpy()[starts]
    batches = zip(lows, highs, sizes, batch_hashes, numbers, strict=True)
    return [
        Partition(pieces[low:high], *size, None if has_no_split_series else keep, int(number))
        for low, high, size, keep, number in batches
    ]


def _shuffle_partitions(
    pieces: Sequence[Piece],
    assignment: pd.Series,
    sizes: list[tuple[int, int]],
    run: Mapper,
    scratch: ResolvedPath,
) -> list[Partition]:
    """`assignment` maps each hash to its batch."""
    assignment = assignment.sort_index()
    assignment_file = write_spill(
        scratch / "batches.arrow", [pa.table({"hash": assignment.index, "batch": assignment.array})]
    )
    tasks = [
        (scratch / f"shuffled-{start}.arrow", pieces[start : start + _PIECES_PER_SHUFFLE])
        for start in range(0, len(pieces), _PIECES_PER_SHUFFLE)
    ]
    spills: list[list[Spill]] = [[] for _ in sizes]
    shuffle = partial(_shuffle_pieces, assignment_file, len(sizes))
    results = run(shuffle, tasks, stage="Shuffling rows")
    for (file, _), batches in zip(tasks, results, strict=True):
        for index, batch in enumerate(batches):
            spills[batch].append(Spill(file, index))
    return [Partition(files, *size) for files, size in zip(spills, sizes, strict=True)]


def _shuffle_pieces(
    assignment_file: Spill, count: int, task: tuple[ResolvedPath, Sequence[Piece]]
) -> list[int]:
    """Write the rows of some pieces grouped by batch, and return the indices of those batches."""
    file, pieces = task
    rows = pa.concat_tables(piece.load() for piece in pieces).combine_chunks()
    codes, ids = encode_keys(rows["id"])
    hashes, batches = (column.to_numpy() for column in assignment_file.load().columns)
    grouping = group_rows(batches[np.searchsorted(hashes, hash_keys(ids))][codes], count, None)
    if not isinstance(grouping.order, slice):
        rows = rows.take(grouping.order)
    nonempty = np.flatnonzero(grouping.stops > grouping.starts)
    tables = [rows[grouping.starts[batch] : grouping.stops[batch]] for batch in nonempty]
    write_spill(file, tables or [rows])
    return nonempty.tolist()

"""Detecting ids that the files of a long table without times reuse for different series."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from tsclf.core.errors import InputError, format_option
from tsclf.io.formats import File
from tsclf.io.infer.inputs import Fields, Input, InputSource
from tsclf.io.infer.keys import encode_recordings


def validate_ids_across_files(input: Input, keys: Fields) -> None:
    """Raise if each file has the rows of an id together, and a later file has that id again.

    In one table that was split into files, a series continues at the top of the next file, or the
    ids are interleaved within the files too. `keys` has the id, and possibly the kind.
    """
    tables = [
        (member, member.table.name)
        for member in input.members
        if member.table and not (isinstance(member.origin, File) and member.origin.is_part)
    ]
    if len(tables) < 2:
        return
    owners: dict[tuple[Any, ...], int] = {}
    previous, conflict, has_runs = None, None, False
    for index, (member, _) in enumerate(tables):
        for key, runs in groupby(_iter_runs(member, keys), lambda run: run[0]):
            has_runs |= sum(length for _, length in runs) > 1
            if owners.get(key) == index:
                return
            if key in owners and key != previous:
                conflict = conflict or (key[0], tables[owners[key]][1], tables[index][1])
            owners[key], previous = index, key
    if conflict and has_runs:
        raise InputError(
            f"The id {conflict[0]} is in both {conflict[1]} and {conflict[2]}, and no time column "
            "says whether those rows are one series. Give each series a unique id, or join the "
            f"rows in file order with {format_option('time', 'none')}."
        )


def _iter_runs(member: InputSource, keys: Fields) -> Iterator[tuple[tuple[Any, ...], int]]:
    """Yield the keys and length of each run of rows. Runs are split at chunk boundaries."""
    for piece, _ in member.iter_pieces(keys):
        if len(rows := piece.load()):
            starts = np.flatnonzero(np.diff(encode_recordings(rows), prepend=-1))
            firsts = zip(*rows.take(starts).to_pydict().values(), strict=True)
            yield from zip(firsts, np.diff(starts, append=len(rows)), strict=True)

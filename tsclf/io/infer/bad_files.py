"""Skipping files that cannot be read."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_values
from tsclf.io.infer.inputs import Fields, Input, InputSource


def drop_unreadable_files(input: Input, fields: Fields, options: DataConfig) -> Input:
    """Drop each file with an unreadable row, and the other files of its recording."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        messages = list(pool.map(partial(_find_error, fields), input.members))
    skipped = dict(input.skipped)
    kinds: dict[str, set[str | None]] = defaultdict(set)
    for member, message in zip(input.members, messages, strict=True):
        if message:
            skipped[member.origin.name] = message
        else:
            kinds[member.recording].add(member.path.get("kind"))
    all_kinds = set().union(*kinds.values())
    for member in input.members:
        name = member.origin.name
        if missing := all_kinds - kinds[member.recording]:
            message = f"The recording of {name} lacks the sensor {format_values(missing)}."
            skipped.setdefault(name, message)
    members = [member for member in input.members if member.origin.name not in skipped]
    return Input.from_members(members, skipped, options)


def _find_error(fields: Fields, member: InputSource) -> str | None:
    try:
        for piece, _ in member.iter_pieces(fields):
            piece.load()
    except InputError as error:
        return str(error)
    return None

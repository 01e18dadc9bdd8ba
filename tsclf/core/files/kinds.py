"""Recognizing tsclf's output files by their content."""

import csv
import re
import tomllib
from collections.abc import Callable, Sequence
from itertools import dropwhile, pairwise
from typing import Literal

from tsclf.core.files.paths import ResolvedPath

Kind = Literal["model", "predictions", "config", "page", "figure", "annotations"]

_KEYS = {"id", "start", "end", "record", "sample", "time", "quality", "beats", "heart_rate"}
_EXTRA = re.compile(
    r"(lower|upper|confidence|rival)$|(feature|contribution|meaning|value|.*typical)_"
)


def is_of_kind(path: ResolvedPath, kind: Kind, head_bytes: int = 1 << 20) -> bool:
    with path.open() as file:
        head = file.read(head_bytes)
        try:
            if kind == "predictions" and head.startswith(b"PAR1"):
                from pyarrow.parquet import read_schema

                return _is_prediction_header(read_schema(file).names)
            return bool(head and _PREDICATES[kind](head))
        except ValueError, OSError, csv.Error:
            return False


def _is_prediction_header(columns: Sequence[str]) -> bool:
    """Match the id and key columns, followed by a prediction or a submission's classes."""
    rest = list(dropwhile(_KEYS.__contains__, columns))
    if "id" not in columns[:1] or not rest:
        return False
    is_submission = len(rest) > 1 and all(name.startswith("label_") for name in rest)
    has_classes = any(a == "prediction" and b.startswith("proba_") for a, b in pairwise(rest))
    is_number = rest[0] == "prediction" and all(map(_EXTRA.match, rest[1:]))
    return is_submission or has_classes or is_number


def _is_config(head: bytes) -> bool:
    tables = tomllib.loads(head.decode("utf-8-sig"))
    return bool(tables) and tables.keys() <= {"data", "model", "run"}


_PREDICATES: dict[Kind, Callable[[bytes], object]] = {
    # The first entry of the zip is enough, so a truncated model still matches.
    "model": lambda head: head.startswith(b"PK") and head[30:].startswith(b"model.json"),
    "predictions": lambda head: _is_prediction_header(
        next(csv.reader([head.splitlines()[0].decode()]))
    ),
    "config": _is_config,
    "page": lambda head: re.match(rb"(?is)\s*<!doctype html>.*?tsclf</title>", head),
    "figure": lambda head: head.startswith((b"\x89PNG", b"<svg")),
    # A WFDB annotation file starts with its time resolution, or has only the terminator.
    "annotations": lambda head: b"## time resolution" in head[:32] or head == b"\0\0",
}

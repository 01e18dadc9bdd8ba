"""Logging the inferred roles, and warning of unused columns."""

import logging

from tsclf.core.errors import format_option, format_values, warn
from tsclf.io.infer.channels import ChannelSelection
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.label_file import LabelFile
from tsclf.io.infer.roles import Roles

log = logging.getLogger(__name__)


def log_roles(
    columns: ColumnPool, roles: Roles, channels: ChannelSelection, labels: LabelFile | None
) -> None:
    """Unused columns are a warning in training, and are expected at prediction."""
    input = columns.input
    described = {
        role: repr(column) if (column := getattr(roles, role)) else "from the path"
        for role in ("id", "kind", "group", "label")
        if getattr(roles, role) or role in input.path_fields
    }
    if roles.time:
        described["time"] = " and ".join(map(repr, roles.time.columns))
    if roles.label_end:
        described["label"] = f"in the {roles.label_end} column"
    if labels:
        label, *keys = (c for r, f in labels.fields.items() if r != "group" for c in f.columns)
        described["label"] = f"{label!r} of {labels.input.name}, by {format_values(keys)}"
        columns.evidence["labels"] = described["label"]
    runs = [r[:1] + r[1:][-1:] for r in channels.columns.values()]
    spans = [" to ".join(map(repr, run)) for run in runs[:8]]
    described["samples"] = ", ".join(spans) + f" and {len(runs) - 8} more" * (len(runs) > 8)
    summary = "; ".join(f"{role} {text}" for role, text in described.items())
    log.info(summary := f"Columns in the {roles.layout} layout: {summary}.")

    used = {roles.id, *(roles.time.columns if roles.time else ())}
    if index := [column for column in roles.index if column not in used]:
        log.info("Left out the saved index %s.", format_values(index))
    if unread := input.first_table.unread:
        level = logging.INFO if input.first_table.channels else logging.WARNING
        log.log(level, "Not read: %s.", format_values(unread))
    unused = [
        column
        for column in columns.unassigned
        if not (column.startswith("Unnamed") and columns.get_content(column) == "empty")
    ]
    sentences = []
    if channels.counters:
        sentences.append(
            f"Left out {format_values(channels.counters)}, which only counts rows or time. "
            f"{format_option('channels')} keeps such a column."
        )
    if unused and not columns.options.channels:
        sentences.append(
            f"Left out the column(s) {format_values(unused)}. {format_option('side')} passes one "
            f"to the model, and {format_option('ignore')} leaves it out without this warning."
        )
    elif unused:
        log.info("Left out the column(s) %s.", format_values(unused))
    if sentences and columns.model.channels:
        log.info("Not used by the model: %s.", format_values([*channels.counters, *unused]))
    elif sentences:
        warn(" ".join(sentences + [summary] * (not log.isEnabledFor(logging.INFO))))

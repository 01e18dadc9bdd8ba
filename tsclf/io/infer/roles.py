"""The role of each column: from the options, from a model's schema, or from its name and cells."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals.schema import SideType
from tsclf.core.task_registry import has_label_sets, has_numeric_labels
from tsclf.io import names
from tsclf.io.formats.cells import classify_cell
from tsclf.io.infer import wide
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.fields import Field
from tsclf.io.infer.label_sets import is_multi_hot
from tsclf.io.infer.layout import infer_layout
from tsclf.io.infer.time_column import infer_time

_MAX_CATEGORY_CODES = 32


@dataclass
class Roles:
    layout: str = "long"
    id: str | None = None
    time: Field | None = None
    label: str | None = None
    label_end: str | None = None
    group: str | None = None
    kind: str | None = None
    side: dict[str, tuple[str, SideType]] = field(default_factory=dict)
    """The column and type of each side input."""
    index: list[str] = field(default_factory=list)
    """Columns that only number the rows."""

    def get_recording_fields(self, columns: ColumnPool) -> dict[str, Field]:
        """Return the fields for the id, kind and time of a row."""
        path_fields, fields = columns.input.path_fields, {}
        if self.id:
            fields["id"] = Field((self.id,), "id", True)
        elif "id" in path_fields or self.layout == "long":
            fields["id"] = Field((), "id", constant="id")
        if self.kind or "kind" in path_fields:
            fields["kind"] = make_key_field(self.kind, "kind")
        return fields | ({"time": self.time} if self.time else {})


def make_key_field(column: str | None, role: str) -> Field:
    """Read from `column`, or else from the path field `role`."""
    return Field((column,), "category", True) if column else Field((), "category", constant=role)


def infer_roles(columns: ColumnPool, need_labels: bool, label_columns: Collection[str]) -> Roles:
    """Infer every role except the channels. `label_columns` are those of a label file."""
    options = columns.options
    columns.take_ignored(options.ignore)
    columns.explicit_roles |= {r for r in columns.input.path_fields if not getattr(options, r, 0)}
    indices = columns.match_names(names.SAVED_INDEX)
    roles = Roles(index=[column for column in indices if _is_index(columns, column)])
    columns.take(*roles.index)
    time = columns.take_explicit("time")
    _take_explicit_roles(columns, roles)
    if "label" not in columns.explicit_roles:
        labels = (c for c in columns.match_names(*names.LABEL) if _is_label(columns, c))
        roles.label = columns.assign("label", next(labels, None), "its name")
    is_set = has_label_sets(columns.task)  # whose cells may all be empty
    if roles.label and not is_set and columns.get_content(roles.label) == "empty":
        roles.label = None
    roles.layout, columns.evidence["layout"] = infer_layout(columns, roles.id, roles.label, time)
    shared = [c for c in columns.head if names.find_column(c, label_columns) and c != roles.label]
    if roles.layout == "long":
        _take_long_keys(columns, roles, shared)
        roles.time = infer_time(columns, time, roles.get_recording_fields(columns), roles.index)
        columns.take(*roles.time.columns if roles.time else ())
    else:
        _take_row_keys(columns, roles, need_labels, shared)
    if "group" not in columns.explicit_roles:
        groups = columns.match_keys(*names.GROUP)
        roles.group = columns.assign("group", next(iter(groups), None), "its name")
    return roles


def _is_index(columns: ColumnPool, column: str) -> bool:
    """A saved index has no name, or else distinguishes the rows as a measurement would not."""
    is_ambiguous = names.match_column_names([column], "index|idx|row")
    if not is_ambiguous or columns.get_content(column) != "number":
        return True
    cells = columns.parse_head(column)
    is_key = len({*cells}) == len(cells) or np.mean(np.diff(cells) == 1) > 0.5
    return is_key and columns.is_discrete(column)


def _take_explicit_roles(columns: ColumnPool, roles: Roles) -> None:
    options, model = columns.options, columns.model
    is_required = not (model.channels or options.label_pattern) and options.labels is None
    listed = (options.label or model.roles.label) if has_label_sets(columns.task) else None
    if indicators := columns.take_indicators(listed, is_required=bool(options.label)):
        roles.label = columns.assign("label", indicators, "the option or the model lists them")
        columns.explicit_roles.add("label")
    for role in ("id", "label", "group", "kind"):
        if role not in columns.explicit_roles:
            setattr(roles, role, columns.take_explicit(role, is_required or role in ("id", "kind")))
    roles.label_end = options.label if options.label in ("first", "last") else None
    for name in model.roles.side or options.side:
        column = columns.take_named(name, "side")
        if column == roles.label:
            raise InputError(f"{column!r} is the label, so it cannot be a side column too.")
        roles.side[name] = column, model.roles.side.get(name) or _infer_side_type(columns, column)
    channels = names.expand_wildcards(options.channels, columns.head) or model.channels
    channels = [*channels, *model.roles.value_columns, *columns.input.first_table.channels]
    descriptive = columns.list_descriptive()
    columns.reserved_channels = {m for c in channels if (m := names.find_column(c, descriptive))}


def _infer_side_type(columns: ColumnPool, column: str) -> SideType:
    """A few integer codes are categories if any row has a word. Otherwise a word is an error."""
    content = columns.get_content(column)
    if content == "moment":
        return "local date"
    if content != "number":
        return "number" if content == "empty" else "category"
    values: set[str] = set()
    for rows in columns.input.iter_rows({"id": Field((column,), "id")}):
        values.update(pc.unique(rows["id"].cast("string")).to_pylist())
        if len(values) > _MAX_CATEGORY_CODES:
            return "number"
    has_word = any(classify_cell(value) == "text" for value in values)
    return "category" if has_word and columns.is_discrete(column) else "number"


def _is_label(columns: ColumnPool, column: str) -> bool:
    """Next to x, y is an axis. A packed column named y or target holds samples."""
    is_set = has_label_sets(columns.task)
    if is_set and names.match_column_names([column], "labels?|class"):
        return True
    if columns.get_content(column) == "list":
        has_other_lists = len(columns.filter_by_content("list")) > 1
        is_named = names.match_column_names([column], names.LABEL[0])
        return bool(is_named or (is_set and is_multi_hot(columns.head[column]))) and has_other_lists
    if names.normalize_name(column) != "y":
        return True
    if names.find_column("x", columns.head) and not wide.find_runs(columns.unassigned):
        return False
    return has_numeric_labels(columns.task) or columns.is_discrete(column)


def _take_row_keys(columns: ColumnPool, roles: Roles, need_labels: bool, shared: list[str]) -> None:
    has_header, explicit = columns.input.first_table.has_header, columns.explicit_roles
    ids = [roles.id] if roles.id else columns.match_keys()
    kinds = columns.match_keys(names.KIND[0])
    if "kind" not in explicit and kinds and ids and not any(map(columns.is_unique, ids)):
        roles.kind = columns.assign("kind", kinds[0], "its name, and the ids repeat")
    named = names.match_column_names(ids, names.ID[0]) or (ids if roles.kind else [])
    if "id" not in explicit and named:
        roles.id = columns.assign("id", named[0], "its name")
    elif "id" not in explicit:
        others = [*ids, *(c for c in shared if c in columns.unassigned), *roles.index]
        others += [] if has_header else _find_leading_key(columns)
        unique = filter(columns.is_unique, others)
        roles.id = columns.assign("id", next(unique, None), "it is unique in every row")
    if "label" in explicit or roles.label:
        return
    # No name can mark the label, as when pandas has numbered the columns.
    outer = columns.get_outer_columns()
    is_numbered = outer["last"].isdigit() and (not has_header or outer["first"] in ("0", "1"))
    if roles.layout == "wide" and is_numbered:
        roles.label_end = wide.infer_label_end(columns, need_labels)
        label = outer.get(roles.label_end or "")
        roles.label = columns.assign("label", label, "only that end of the rows holds classes")
    elif not has_header and len(remaining := columns.filter_by_content("number", "text")) == 1:
        roles.label = columns.assign("label", remaining[0], "it is the only scalar column")


def _find_leading_key(columns: ColumnPool) -> list[str]:
    """Return the first column of a table without a header, if it counts rows or is not numeric."""
    pair = list(columns.unassigned)[:2]
    if len(columns.unassigned) < 3 or len(columns.head[pair[0]]) < 5:
        return []
    counts = [np.mean(np.diff(columns.parse_head(column)) == 1) > 0.8 for column in pair]
    is_key = counts == [True, False] or columns.get_content(pair[0]) in ("text", "moment")
    return pair[:1] if is_key else []


def _take_long_keys(columns: ColumnPool, roles: Roles, shared: list[str]) -> None:
    kinds = columns.match_keys(names.KIND[0])
    kinds += [c for c in columns.match_names(names.KIND[1]) if columns.get_content(c) == "text"]
    value_count = 0
    if kinds and "kind" not in columns.explicit_roles:
        keys = columns.match_keys() + columns.match_names(*names.CLOCK, *names.TIME, *names.GROUP)
        value_count = len({*columns.filter_by_content("number")} - {*kinds, *keys})
    if value_count == 1:
        roles.kind = columns.assign("kind", kinds[0], "its name, and there is one value column")
    if "id" not in columns.explicit_roles:
        roles.id = _take_long_id(columns, roles, shared)
    # With several value columns, a kind that is constant within each recording only describes it.
    id_field = roles.get_recording_fields(columns)["id"]
    if value_count > 1 and kinds[0] != roles.id and columns.is_varying_within(id_field, kinds[0]):
        roles.kind = columns.assign("kind", kinds[0], "its name, and it varies within a recording")


def _take_long_id(columns: ColumnPool, roles: Roles, shared: list[str]) -> str | None:
    ids = columns.match_names("id") or columns.match_keys(names.ID[0]) or columns.match_keys()
    is_training_windows = columns.options.window and not columns.model.channels
    if is_training_windows and ids and all(map(columns.is_unique, ids)):
        # The primary key of an export would make each row a recording.
        columns.options = columns.options.model_copy(update={"id": "none"})
        roles.index += ids
        columns.take(*ids)
        return None
    if len(named := [c for c in ids if c not in columns.match_names(*names.GROUP)]) > 1:
        raise InputError(
            f"Any of {format_values(named)} could be the id of the series in {columns.input.name}. "
            f"Choose one with {format_option('id')}."
        )
    if keys := named or [c for c in shared if columns.get_content(c) == "text" and c != roles.kind]:
        return columns.assign("id", keys[0], "its name" if named else "the label file has it too")
    times = names.match_column_names(columns.unassigned, *names.TIME)
    texts = [column for column in columns.filter_by_content("text") if column not in times]
    is_windowed = columns.options.window or columns.model.windowing.size
    only_text = texts[0] if len(texts) == 1 and not is_windowed else None
    guess = next(iter(ids), roles.group or only_text)
    # If it is constant within each file, the files are the recordings.
    file_id = Field((), "id", constant="id")
    if guess and columns.input.is_directory and not columns.is_varying_within(file_id, guess):
        return None
    return columns.assign("id", guess, "no other column could identify the recordings")

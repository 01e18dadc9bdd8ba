"""The id, label, group and kind that a file's path contains."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.io.formats import File

_FIELDS = ("id", "label", "group", "kind")

type PathRoles = dict[str, str]
"""The fields of the pattern, and `name`, which is the id unless a field or a column gives one."""


def parse_path_roles(
    files: Sequence[File], pattern: str | None, is_stored: bool = False
) -> dict[File, PathRoles]:
    """Return the files that match. A model's pattern is ignored if it matches none."""
    matches = match_pattern(files, pattern, "path_pattern", not is_stored) if pattern else {}
    if not matches:
        # A partition that Dask or Spark wrote is not a separate recording.
        return {f: {} if f.is_part else {"name": _strip_suffix(f, f.relative_path)} for f in files}
    if others := [file.relative_path for file in files if file not in matches]:
        warn(
            f"Left out {len(others):,} file(s) that do not fit {pattern!r}: "
            f"{format_values(others)}."
        )
    return matches


def match_pattern(
    files: Sequence[File], pattern: str, option: str, is_required: bool = False
) -> dict[File, PathRoles]:
    import parse

    try:
        parser = parse.compile(pattern, case_sensitive=True)
        parser.parse("")  # compilation is lazy
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"Cannot use {format_option(option, pattern)}: {error}.") from None
    if unknown := [name for name in parser.named_fields if name not in _FIELDS]:
        raise InputError(
            f"{format_option(option, pattern)} has the field {format_values(unknown)}. The fields "
            f"are {format_values(_FIELDS)}, and {{}} matches anything."
        )
    matches = {}
    # For files that were listed individually, the pattern may include parent directories.
    for depth in (0, pattern.count("/")):
        for file in files:
            compression_suffix = PurePosixPath(file.relative_path).suffix * bool(file.compression)
            path = file.relative_path.removesuffix(compression_suffix)
            path = "/".join(file.path.parts[-1 - depth :]) if depth else path
            if match := parser.parse(path) or parser.parse(path := file.relative_path):
                start, stop = match.spans.get("kind", (0, 0))
                name = _strip_suffix(file, path[:start] + path[stop:]).replace("//", "/")
                fields = {field: str(value) for field, value in match.named.items()}
                matches[file] = fields | {"name": name.strip("/_-. ") or "0"}
        if matches:
            break
    if is_required and not matches:
        raise InputError(
            f"No file fits {format_option(option, pattern)}. It must match the entire path below "
            f"the directory, as in {format_values([file.relative_path for file in files], 2)}."
        )
    return matches


def _strip_suffix(file: File, path: str) -> str:
    head, suffix, _ = path.rpartition(file.path.suffix) if file.path.suffix else (path, "", "")
    return head if suffix else path


def validate_unique_ids(roles_by_file: dict[File, PathRoles]) -> None:
    """Files with one id are one recording, which cannot have two labels or two groups."""
    first_files: dict[tuple[str, str | None], File] = {}
    for file, roles in roles_by_file.items():
        if not roles:
            continue
        id = roles.get("id", roles["name"])
        other = first_files.setdefault((id, roles.get("kind")), file)
        differs = any(roles_by_file[other].get(r) != roles.get(r) for r in ("label", "group"))
        if other is not file and (differs or "id" not in roles):
            advice = "Give the directory that contains both, or rename one."
            if "id" in roles:
                advice = f"Write {{}} for {{id}} in {format_option('path_pattern')}."
            raise InputError(
                f"{other.name} and {file.name} would both have the id {id!r}. {advice}"
            )

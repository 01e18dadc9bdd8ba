"""Expanding paths, directories, glob patterns, archives and URLs into files."""

import os
import posixpath
import re
import uuid
from collections.abc import Collection, Sequence
from dataclasses import replace
from glob import has_magic
from typing import Any
from urllib.parse import unquote

from fsspec.utils import glob_translate

from tsclf.core.errors import InputError, format_suggestion, format_values, warn
from tsclf.core.files import Location, ResolvedPath, find_outputs
from tsclf.io import names
from tsclf.io.formats import suffixes
from tsclf.io.formats.file import ARCHIVE, File, list_members

_HIDDEN = re.compile(
    r"(^|/)(\.|~\$|\?|__MACOSX/|_(SUCCESS|(common_)?metadata|committed|started|tsclf|study-)"
    r"|Thumbs\.db$|desktop\.ini$)"
)
_NON_DATA = re.compile(r"(^|/)(_[^=/]*(/|$)|(readme|licen[cs]e|sha\d+sums)[^/]*$)", re.IGNORECASE)
_WFDB_INDEXES = re.compile(r"(^|/)(RECORDS|ANNOTATORS|SHA256SUMS|MD5SUMS)[^/]*$")
_UNVERSIONED_KEYS = {"name", "size", "type", "mimetype", "url", "partial", "Last-Modified"}
"""Metadata that may not change with the content. Last-Modified has a resolution of 1 s."""
_MAX_ARCHIVE_FILES = 1000
_MAX_TAR_BYTES = 2**30


def find_files(locations: Sequence[Location], excluded: Location | None = None) -> list[File]:
    """List files in the order given, and in natural order within a directory."""
    excluded_url = None if excluded is None else ResolvedPath.from_location(excluded).url
    files = [file for location in locations for file in _expand_location(location, excluded_url)]
    files = list({file.url: file for file in files}.values())
    # A partition directory above the input counts if it varies between files or names a role.
    all_keys = [_parse_partition_keys(str(file.path)) if "=" in file.url else {} for file in files]
    relevant_keys = {
        key
        for key in {key for keys in all_keys for key in keys}
        if len({keys.get(key) for keys in all_keys}) > 1
        or names.match_column_names([key], *names.ID, *names.LABEL, *names.GROUP, names.KIND[0])
    }
    for index, (file, keys) in enumerate(zip(files, all_keys, strict=True)):
        relevant = relevant_keys | _parse_partition_keys(file.relative_path).keys()
        items = tuple(item for item in keys.items() if item[0] in relevant)
        files[index] = replace(file, keys=items, is_one_of_several=len(files) > 1)
    return files


def _parse_partition_keys(path: str) -> dict[str, str | None]:
    pairs = (directory.partition("=") for directory in path.split("/")[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }


def _expand_location(location: Location, excluded_url: str | None) -> list[File]:
    root = ResolvedPath.from_location(location)
    name = str(location) if isinstance(location, ResolvedPath) else os.fspath(location)
    is_listing = name.endswith("/") and not root.is_local
    if root.is_file() and not is_listing:
        file = _create_file(name, root, root.filesystem.info(root.path), root.name)
        return _expand_container(file, excluded_url)
    if root.is_dir():
        listed = _list_files(root, root.path, root.filesystem.find(root.path, detail=True), name)
        files = _select_data_files(_exclude_outputs(root, listed, excluded_url), name)
    elif has_magic(root.path) and (globbed := _expand_glob(root)):
        prefix, matches = globbed
        title = prefix if root.is_local else root.with_path(prefix).url
        listed = _list_files(root, prefix, matches, title)
        files = _exclude_outputs(root, listed, excluded_url)
        files = [file for file in files if not _HIDDEN.search(file.relative_path)] or files
        if len(listed) < len(matches) or any(file.suffix == ".hea" for file in files):
            files = _select_data_files(files, name)
    else:
        return [_resolve_member(root, name)]
    return [inner for f in _sort_naturally(files) for inner in _expand_container(f, excluded_url)]


def _expand_glob(pattern: ResolvedPath) -> tuple[str, dict[str, Any]] | None:
    """Return the fixed prefix and the matches. An existing `ecg [2024]/` is not a pattern."""
    filesystem = pattern.filesystem
    prefix = re.split(r"[*?]", pattern.path)[0].rpartition("/")[0]
    if has_magic(prefix) and filesystem.isdir(prefix):
        rest = glob_translate(pattern.path.removeprefix(f"{prefix}/"))
        inside = filesystem.find(prefix, withdirs=True, detail=True).items()
        matches = {p: info for p, info in inside if re.match(rest, p.removeprefix(f"{prefix}/"))}
    else:
        prefix = re.split(r"[*?\[]", pattern.path)[0].rpartition("/")[0]
        matches = filesystem.glob(pattern.path, detail=True)
    return (prefix, matches) if matches else None


def _list_files(
    root: ResolvedPath, directory: str, infos: dict[str, dict[str, Any]], name: str
) -> list[File]:
    """List the files in `infos` recursively, following symbolic links once."""
    files, seen = [], {os.path.realpath(directory)}
    pending = list(infos.items())
    for path, info in pending:
        relative = path.removeprefix(directory).lstrip("/")
        is_link = info.get("islink") and root.is_local
        if info["type"] == "directory" or (is_link and os.path.isdir(path)):  # noqa: PTH112
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                inner = root.filesystem.find(real if is_link else path, detail=True).items()
                pending += [(path + p.removeprefix(real if is_link else path), i) for p, i in inner]
        else:
            relative = unquote(relative) if root.is_http else relative
            title = f"{name.rstrip('/')}/{relative}"
            files.append(_create_file(title, root.with_path(path), info, relative))
    return list({file.url: file for file in files}.values())


def _create_file(name: str, path: ResolvedPath, info: dict[str, Any], relative: str) -> File:
    if info.get("islink") and os.path.exists(path.path):  # noqa: PTH110
        info = path.filesystem.info(os.path.realpath(path.path))
    # Without version metadata, a unique stamp prevents the reuse of stored features.
    stamp = str(sorted(info.items())) if info.keys() - _UNVERSIONED_KEYS else uuid.uuid4().hex
    return File(name, path, info.get("size") or 0, f"{path.url} {stamp}", relative)


def _exclude_outputs(root: ResolvedPath, files: list[File], excluded_url: str | None) -> list[File]:
    outputs = find_outputs(root, [file.location.path for file in files])
    kept = [file for file in files if file.location.path not in outputs]
    return [file for file in kept if not f"{file.url}/".startswith(f"{excluded_url}/")] or files


def _sort_naturally(files: list[File]) -> list[File]:
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.relative_path))


def _select_data_files(files: list[File], name: str) -> list[File]:
    """Select the data files of a directory, and list the others in one warning."""
    files = [file for file in files if not _HIDDEN.search(file.relative_path)]
    candidates = [(f, _get_inner_suffix(f)) for f in files if not _NON_DATA.search(f.relative_path)]

    def filter_by_suffix(known: Collection[str]) -> list[File]:
        return [file for file, suffix in candidates if suffix in known]

    if data := filter_by_suffix(suffixes.WFDB):
        from tsclf.io.formats.wfdb import drop_segment_headers

        stems = {file.relative_path.rpartition(".")[0] for file in data}
        files = [
            file
            for file in files
            if file.relative_path.rpartition(".")[0] not in stems
            and file.suffix != ".dat"
            and not _WFDB_INDEXES.search(file.relative_path)
        ]
        data = drop_segment_headers(data)
    else:
        # A minority of tables among recordings is metadata, such as a list of subjects.
        recordings, tables = map(filter_by_suffix, (suffixes.RECORDINGS, suffixes.TABLES))
        data = recordings if len(recordings) > len(tables) else recordings + tables
        data = data or filter_by_suffix(suffixes.FALLBACK_TEXT)
    selected = {file.relative_path for file in data}
    rest = [f.relative_path for f in _sort_naturally(files) if f.relative_path not in selected]
    if not data:
        contents = f", only {format_values(rest)}" if rest else ""
        known = ", ".join((*suffixes.TABLES, *suffixes.RECORDINGS, *suffixes.WFDB))
        raise InputError(f"{name} contains no data{contents}. Files must end in one of {known}.")
    if rest:
        warn(
            f"Left out {len(rest):,} file(s) in {name}: {format_values(rest, 20)}. To read such "
            "files, name them, or give a pattern such as 'data/*.dat'."
        )
    return data


def _get_inner_suffix(file: File) -> str:
    """Return `.csv` for `a.csv.zip`, and an empty string for `backup.zip`."""
    suffix = file.suffix
    return posixpath.splitext(file.relative_path[:-4])[1].lower() if suffix == ".zip" else suffix


def _expand_container(file: File, excluded_url: str | None) -> list[File]:
    """Return the members of an archive, the sheets of a workbook, or else `file`."""
    if file.suffix in suffixes.EXCEL:
        from tsclf.io.formats.excel import find_data_sheets

        return [*find_data_sheets(file, excluded_url)]
    if file.member is not None or not ARCHIVE.search(file.location.name):
        return [file]
    try:
        files = [member for member in _list_archive_files(file) if member.url != excluded_url]
    except InputError:
        return [file]  # opening it raises again, where skip_bad_files applies
    if len(files) == 1:
        # A single member is named after the archive, whose name is unique.
        stem = ARCHIVE.sub("", file.relative_path).removesuffix(files[0].suffix)
        member = replace(files[0], name=file.name, relative_path=stem + files[0].suffix)
        return _expand_container(member, excluded_url)
    files = _sort_naturally(_select_data_files(files, file.name))
    # Opening a member reads the zip's index, or all preceding members of a tar.
    is_slow = file.suffix != ".zip" and len(files) * sum(f.size for f in files) > _MAX_TAR_BYTES
    if is_slow or len(files) > _MAX_ARCHIVE_FILES or files[0].suffix in suffixes.WFDB:
        raise InputError(
            f"{file.name} is an archive of {len(files):,} files, which cannot be read directly. "
            "Unpack it first."
        )
    return [inner for member in files for inner in _expand_container(member, excluded_url)]


def _list_archive_files(archive: File) -> list[File]:
    files = []
    for member, size in list_members(archive).items():
        if not _HIDDEN.search(path := posixpath.normpath(member)):
            name, stamp = f"{archive.name}/{path}", f"{archive.stamp} {path}"
            files.append(File(name, archive.location, size, stamp, path, member))
    return files


def _resolve_member(path: ResolvedPath, name: str) -> File:
    """Resolve a path such as `book.xlsx/Sheet1` or `data.zip/labels.csv`."""
    match = re.match(r"(?i)(.*?\.(?:zip|tar|tgz|tar\.\w+|xls\w?|ods))/(.+)", path.path)
    if match and (outer := path.with_path(match[1])).is_file():
        title = name.removesuffix(f"/{match[2]}")
        file = _create_file(title, outer, outer.filesystem.info(outer.path), outer.name)
        if file.suffix in suffixes.EXCEL:
            from tsclf.io.formats.excel import list_sheets

            parts: dict[str, File] = {sheet.title: sheet for sheet in list_sheets(file)}
        else:
            parts = {member.relative_path: member for member in _list_archive_files(file)}
        if match[2] not in parts:
            raise InputError(
                f"{title} contains no {match[2]!r}. {format_suggestion(match[2], parts)}"
            )
        return replace(parts[match[2]], relative_path=path.name)
    siblings = [other.name for other in path.parent.list_children()] if path.is_local else []
    siblings = [other for other in siblings if not _HIDDEN.search(other)]
    hint = format_suggestion(path.name, siblings) if siblings else "Check the path."
    raise InputError(f"There is no file {name}. {hint}")

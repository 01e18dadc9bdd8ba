"""The container of a model file: a zip of JSON, LightGBM's text and NumPy arrays."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.files import Location, ResolvedPath, open_output

FORMAT = 3

_INDEX = "model.json"
_ENTRY_KEY = "$entry"


def write_archive(state: dict[str, Any], path: Location) -> None:
    """Arrays and bytes in `state` become entries of their own. Equal states give equal files."""
    entries: dict[str, bytes] = {}

    def store_entry(value: Any) -> Any:
        if isinstance(value, bytes):
            name = f"trees/{len(entries)}.txt"
            entries[name] = value
        else:
            name, buffer = f"arrays/{len(entries)}.npy", io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            entries[name] = buffer.getvalue()
        return {_ENTRY_KEY: name}

    index = json.dumps({"format": FORMAT, **state}, default=store_entry).encode()
    with open_output(path, "model") as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {_INDEX: index, **entries}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def read_archive(path: Location) -> dict[str, Any]:
    """Reading runs no code from the file."""
    if ResolvedPath.from_location(path).is_dir():
        raise InputError(f"{path} is a directory. Give the model.tsclf file inside it.")
    try:
        with ResolvedPath.from_location(path).open() as file, zipfile.ZipFile(file) as archive:
            index = archive.read(_INDEX)
            if (version := json.loads(index)["format"]) not in range(1, FORMAT + 1):
                raise InputError(
                    f"{path} has model format {version}, and this tsclf reads formats up to "
                    f"{FORMAT}. Upgrade tsclf, or train again."
                )
            return json.loads(index, object_hook=lambda value: _resolve_entry(value, archive))
    except FileNotFoundError:
        raise InputError(f"There is no model file {path}. Train one, or check the path.") from None
    except InputError, PermissionError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        *PARSE_ERRORS,
        OSError,
        EOFError,
        RuntimeError,
    ) as error:
        raise create_damage_error(path, error) from None


PARSE_ERRORS = (LookupError, TypeError, ValueError, AttributeError)
"""The exceptions that building a model from invalid contents can raise."""


def create_damage_error(path: Location, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged or is no tsclf model ({error}). Copy the file again, or train again."
    )


def _resolve_entry(value: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    if _ENTRY_KEY not in value:
        return value
    content = archive.read(value[_ENTRY_KEY])
    is_array = value[_ENTRY_KEY].endswith(".npy")
    return np.load(io.BytesIO(content), allow_pickle=False) if is_array else content

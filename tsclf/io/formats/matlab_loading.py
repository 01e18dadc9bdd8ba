"""The variables of a MATLAB file as NumPy arrays."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import MatReadError, matfile_version

from tsclf.core.errors import InputError
from tsclf.io.formats.base import import_optional
from tsclf.io.formats.file import File, create_read_error

Variables = dict[str, NDArray[Any]]


def load_variables(file: File) -> tuple[Variables, list[str]]:
    """Return the arrays, with struct fields named `a.b`, and the names of other variables."""
    with file.open() as stream:
        try:
            if matfile_version(stream)[0] < 2:
                tree = loadmat(stream)
            else:
                with import_optional("h5py", "matlab", file.name).File(stream) as hdf5:
                    tree = _convert_hdf5(hdf5)
        except InputError:
            raise
        except (MatReadError, ValueError, TypeError, LookupError, zlib.error) as error:
            raise create_read_error(file.name, f"invalid MATLAB file ({error})") from None
    arrays = {name: _to_array(value) for name, value in _iter_fields(tree)}
    unsupported = [name for name, array in arrays.items() if array is None]
    return {name: array for name, array in arrays.items() if array is not None}, unsupported


def _iter_fields(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value := _unpack_containers(value), dict):
            yield from _iter_fields(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value


def _unpack_containers(value: Any) -> Any:
    """Convert a struct to a dict and a cell array to a list, and structs in a list to lists."""
    if type(value) is np.ndarray and value.dtype.names:
        return {field: value[field] for field in value.dtype.names}
    if type(value) is np.ndarray and value.dtype == object:
        value = list(value.flat)
    if not isinstance(value, list):
        return value
    items = list(map(_unpack_containers, value))
    if items and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        return {field: [item[field] for item in items] for field in items[0]}
    return items[0] if len(items) == 1 else items


def _to_array(value: Any) -> NDArray[Any] | None:
    """Scalars and vectors are squeezed. A cell array of arrays becomes a vector of objects."""
    if isinstance(value, list):
        cells: list[Any] = list(map(_to_array, value))
        if not cells or any(cell is None or cell.dtype == object for cell in cells):
            return None
        return np.fromiter(cells, object) if any(cell.ndim for cell in cells) else np.array(cells)
    if type(value) is not np.ndarray or not value.size or value.squeeze().ndim > 3:
        return None
    array = value if value.squeeze().ndim > 1 else value.squeeze()
    if array.dtype.kind == "U":
        return np.asarray(np.char.strip(array))
    is_numeric = array.dtype.kind in "biuf"
    return array.astype(array.dtype.newbyteorder("="), copy=False) if is_numeric else None


def _convert_hdf5(node: Any) -> Any:
    """Convert a node of a version 7.3 file to dicts, lists and arrays."""
    if hasattr(node, "keys"):
        is_sparse = "MATLAB_sparse" in node.attrs
        return None if is_sparse else {n: _convert_hdf5(node[n]) for n in node if n[0] != "#"}
    if "MATLAB_object_decode" in node.attrs or "MATLAB_empty" in node.attrs:
        return None
    array = np.asarray(node[()]).T  # MATLAB is column-major
    if array.dtype == object:
        return [_convert_hdf5(node.file[reference]) for reference in array.flat]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(array)])
    return array

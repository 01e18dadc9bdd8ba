"""All uses of Numba's private interfaces. They only save time.

They are used only with the Numba releases that they were tested on. Other releases get the
public interface.
"""

import hashlib
import logging
import pickle
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic, register_jitable
from platformdirs import user_cache_path

from tsclf.core.errors import InputError
from tsclf.core.files import open_atomic

IS_TESTED = (0, 63) <= tuple(numba.version_info[:2]) <= (0, 68)

_CACHE_DIRECTORY = Path(numba.config.CACHE_DIR or user_cache_path("tsclf", appauthor=False))  # type: ignore[attr-defined]
_MAX_UNUSED_SECONDS = 30 * 24 * 3600

log = logging.getLogger(__name__)


def _drop_reference_count(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), emit


borrow: Any = (
    intrinsic(_drop_reference_count) if IS_TESTED else register_jitable(lambda array: array)
)
"""Return a kernel's argument without its reference count, which each slice would update."""


def enable_disk_cache(dispatcher: Any) -> None:
    """Cache compiled code in the user's cache directory, or in `NUMBA_CACHE_DIR`."""
    if IS_TESTED:
        dispatcher._cache = _KernelCache(dispatcher.py_func)
        return
    config: Any = numba.config
    previous = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    # Numba's other locators would write into the installed package.
    config.CACHE_DIR = str(_CACHE_DIRECTORY)
    config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # Numba's message names only the function.
        _log_cache_failure("Numba cannot write there")
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = previous


class _KernelCache:
    """One checksummed file for each signature. Numba's own index can point at outdated code.

    A file's name holds digests of everything that its code depends on, so any number of
    installations can share the directory.
    """

    def __init__(self, function: Any) -> None:
        self.cache_path = _CACHE_DIRECTORY / function.__module__
        self._function = function

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        content = b""
        try:
            content = self._get_path(signature, target_context.codegen()).read_bytes()
        except FileNotFoundError:
            pass
        except OSError as error:
            _log_cache_failure(error.strerror)
        if content[4:] and content[:4] == _compute_checksum(content[4:]):
            # Unlike `refresh`, this does not import the whole compiler.
            rtsys.initialize(target_context)
            return CompileResult._rebuild(target_context, *pickle.loads(content[4:]))
        target_context.refresh()
        _log_compilation()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        if result.library.has_dynamic_globals:
            _log_cache_failure(f"{self._function.__name__} refers to addresses in this process")
            return
        content = dumps(result._reduce())
        try:
            with open_atomic(self._get_path(signature, result.codegen)) as file:
                file.write(_compute_checksum(content) + content)
            self._remove_unused_files()
        except (OSError, InputError) as error:
            _log_cache_failure(getattr(error.__cause__ or error, "strerror", None) or str(error))

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return self.cache_path / f"{self._function.__qualname__}.{key}.nbc"

    def _remove_unused_files(self) -> None:
        for path in self.cache_path.glob(f"{self._function.__name__}.*.nbc"):
            with suppress(FileNotFoundError):  # Another process may remove it first.
                if time.time() - path.stat().st_atime > _MAX_UNUSED_SECONDS:
                    path.unlink()


def _compute_checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@cache
def _log_compilation() -> None:
    log.info("Compiling for this machine. Later runs skip this step.")


@cache
def _log_cache_failure(reason: str) -> None:
    log.warning(
        "Cannot cache compiled code in %s: %s. Every run will compile it again. Set "
        "NUMBA_CACHE_DIR to a writable directory.",
        _CACHE_DIRECTORY,
        reason,
    )

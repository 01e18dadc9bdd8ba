"""How every Numba function in tsclf is compiled: serial, without the GIL, and cached on disk.

Numba's own cache looks at one file, and so misses an edit to a callee in another. Here the name of
a kernel holds a digest of all that its code depends on, so outdated code is never loaded.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

from tsclf.core.jit.internals import borrow, enable_disk_cache

__all__ = ["borrow", "inner", "kernel", "popcount"]

# Division by zero gives inf or NaN, as in NumPy.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Module name to a digest of its source, and of the constants and compiled modules that it imports.
_digests: dict[str, str] = {}


def kernel(function: Callable[..., Any] | None = None, *, reorder: bool = False) -> Any:
    """Compile a function on its first call.

    `reorder` lets sums be regrouped into vector lanes. NaN and infinity keep their meaning.
    """
    if function is None:
        return partial(kernel, reorder=reorder)
    function.__qualname__ = (
        f"{function.__name__}.{_compute_module_digest(function)}.{_compute_platform_digest()}"
    )
    compiled = numba.njit(nogil=True, fastmath=_get_fastmath_flags(reorder), **_OPTIONS)(function)
    enable_disk_cache(compiled)
    return compiled


def inner(
    function: Callable[..., Any] | None = None, *, reorder: bool = False, inline: bool = False
) -> Any:
    """Compile a function into the kernels that call it, which is faster than a separate kernel.

    `inline` is for a short loop whose cost is comparable to that of a call.
    """
    if function is None:
        return partial(inner, reorder=reorder, inline=inline)
    _compute_module_digest(function)
    return register_jitable(fastmath=_get_fastmath_flags(reorder), forceinline=inline, **_OPTIONS)(
        function
    )


def _build_popcount(_: Any, word: Any) -> Any:
    return numba.int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount: Any = intrinsic(_build_popcount)
"""The number of set bits in a 64-bit word, inside a kernel. Numba has no function for it."""


def _get_fastmath_flags(reorder: bool) -> Any:
    return {"reassoc", "contract"} if reorder else False


def _compute_module_digest(function: Callable[..., Any]) -> str:
    module = function.__module__
    if module not in _digests:
        digest = hashlib.sha256(_read_jit_source() + Path(inspect.getfile(function)).read_bytes())
        for value in function.__globals__.values():
            name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
            digest.update(_digests.get(name, "").encode())
            if isinstance(value, int | float | np.number | np.ndarray):
                digest.update(np.asarray(value).tobytes())
        _digests[module] = digest.hexdigest()[:16]
    return _digests[module]


@cache
def _read_jit_source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


@cache
def _compute_platform_digest() -> str:
    """Hash the compiler versions and the CPU, because one cache directory may serve several."""
    components = [numba.__version__, llvmlite.__version__, np.__version__, sys.version]
    components.append(llvm.get_host_cpu_name())
    with suppress(RuntimeError):  # LLVM cannot list the features of every CPU
        components.append(llvm.get_host_cpu_features().flatten())
    return hashlib.sha256(str(components).encode()).hexdigest()[:8]

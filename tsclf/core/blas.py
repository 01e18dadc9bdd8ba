"""One BLAS thread for each worker, with the user's setting restored afterwards.

Threaded BLAS inside parallel workers oversubscribes the cores, and changes the order of its sums.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only after new imports."""
    return ThreadpoolController()


def limit_blas_threads() -> AbstractContextManager[object]:
    """A single-threaded library is not touched, so overlapping limits cannot leave it at 1."""
    blas = _get_controller(len(sys.modules)).select(user_api="blas")
    is_threaded = any(library.num_threads > 1 for library in blas.lib_controllers)
    return blas.limit(limits=1) if is_threaded else nullcontext()


def call_with_serial_blas[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    with limit_blas_threads():
        return function(item)

"""Limits the freed memory that glibc retains. It is process-wide, so only the command uses it."""

import ctypes
import os
import platform
from functools import cache

_M_ARENA_MAX = -8


@cache
def limit_arenas() -> None:
    """Limit glibc's per-thread arenas, whose free memory no other thread can use.

    With the short-lived threads of training, they add a third to the peak memory.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, max((os.cpu_count() or 1) // 2, 1))

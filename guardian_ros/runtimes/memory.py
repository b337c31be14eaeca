"""Giving freed memory back to the system."""

import ctypes
import gc


def give_back() -> None:
    """glibc keeps what each thread freed, which is hundreds of megabytes of weights or frames."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)

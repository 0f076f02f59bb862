"""A process-wide setting of the memory allocator, which singlab's programs make and its library calls do not."""

import ctypes
import platform

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # mallopt's options


def keep_freed_memory() -> None:
    """glibc would hand each large freed array back to the system, and fault it in again for the next batch or chunk."""
    if platform.libc_ver()[0] == "glibc":
        for option in (TRIM_THRESHOLD, MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)

"""Keep freed memory for the next array, in a process that is ours alone."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # as in glibc's malloc.h
_MB = 1 << 20


def keep_freed_memory() -> None:
    """Glibc hands arrays of a few MB back to the kernel, which must clear them again for the next step.

    In a virtual machine that is a third of a small network's training. This holds back about 128 MB a thread.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 128), (_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(option, size * _MB)

"""Torch's threads as independent workers.

Searches and small fits are made of small operations. Split across threads one by one, they would mostly wait
for each other, above all on a busy machine.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

# Beyond this they queue for the interpreter lock, so further threads go inside the operations.
MAX_WORKERS = 4


def worker_count() -> int:
    threads = torch.get_num_threads()
    return max(count for count in range(1, MAX_WORKERS + 1) if threads % count <= threads // 5)


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """A pool that shares out torch's and NumPy's threads. The caller keeps one share until it closes."""
    threads, count = torch.get_num_threads(), worker_count()
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(threads // count,))
    torch.set_num_threads(threads // count)
    try:
        with _blas().limit(limits=threads // count):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")

"""The thread pool that runs serial kernels over batches, and limits on BLAS's own threads.

Numba's `parallel=True` is avoided: it hangs after a fork and can abort under Python threads.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

MAX_THREADS = 1024

_requested: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The count set by `use_threads`, or else OMP_NUM_THREADS, or else the usable cores."""
    if requested := _requested.get():
        return requested
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal() and int(setting) > 0:
        return min(int(setting), MAX_THREADS)
    return usable_cores()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Run the calling thread's primitives on `count` threads. None keeps the current count."""
    token = _requested.set(count or _requested.get())
    try:
        yield
    finally:
        _requested.reset(token)


def map_batches[T](work: Callable[[slice], T], length: int, step: int) -> list[T]:
    """Call `work` in parallel on slices of `step` items of `length`; return results in order."""
    if 0 < length <= step:
        return [work(slice(0, length))]
    batches = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    helpers = min(thread_count(), len(batches)) - 1
    if helpers <= 0:
        return [work(batch) for batch in batches]
    results: list[Any] = [None] * len(batches)
    queue = list(enumerate(batches))[::-1]

    def drain() -> None:
        while True:
            try:
                position, batch = queue.pop()
            except IndexError:
                return
            results[position] = work(batch)

    futures = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        queue.clear()  # after an error or Ctrl-C, the helpers stop at their current batch
        for future in futures:
            if not future.cancel():
                future.result()
    return results


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork. It starts threads on demand."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="dlbench")


class _BlasHolds:
    """Holds BLAS to the fewest threads that a caller asks for, then restores the user's count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: list[int] = []
        self._modules = 0
        self._controller: Any = None
        self._limit: Any = None

    def change(self, edit: Callable[[list[int]], None]) -> None:
        """Apply `edit` to the list of requested thread counts, and limit BLAS to the smallest."""
        with self._lock:
            before = min(self._counts, default=None)
            edit(self._counts)
            after = min(self._counts, default=None)
            if before == after:
                return
            if before:
                self._limit.restore_original_limits()
            if after:
                # Finding the libraries is slow, but any import may have loaded another.
                if self._modules != len(sys.modules):
                    self._controller, self._modules = ThreadpoolController(), len(sys.modules)
                self._limit = self._controller.limit(limits=after, user_api="blas")


_holds = _BlasHolds()


class BlasLimit:
    """A context in which BLAS has at most `count` threads. Any number of threads may enter it."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __enter__(self) -> None:
        _holds.change(lambda counts: counts.append(self._count))

    def __exit__(self, *error: object) -> None:
        _holds.change(lambda counts: counts.remove(self._count))


serial_blas = BlasLimit(1)
"""A context with one BLAS thread: results do not depend on the count, and no idle thread spins."""

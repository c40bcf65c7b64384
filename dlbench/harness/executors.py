"""The interface of an executor, which runs cases, and the executor for this machine."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, Protocol

from dlbench.core.errors import describe

from . import gpu_probe, provenance
from .case import Result
from .parcel import Parcel
from .worker import Worker

Job = Callable[[], Parcel]
"""Packs a case when its turn comes, so that only the data of running cases is in memory."""
Finished = tuple[str, Result, dict[str, Any]]
"""A case's name, its result, and the environment that it ran in."""


def unsent(error: Exception) -> Result:
    """Return the result of a case that could not be packed or sent to a worker."""
    return Result("error", f"it could not be sent to a worker: {describe(error)}")


class Executor(Protocol):
    """A place where cases run: this machine, or a cluster."""

    remote: bool
    """Whether its workers may lack this machine's files."""

    def environments(self) -> list[dict[str, Any]]:
        """The machines that a case could run on now."""

    def run(self, jobs: dict[str, Job], timeout: float) -> Generator[Finished]:
        """Each job's result as it ends. Closing the iterator ends all work."""

    def gpu_problem(self) -> str:
        """Why GPU cases cannot run there. Empty if they can."""

    def close(self) -> None: ...


class Local:
    """The executor for this machine. It runs `jobs` cases at once, each on `threads` threads."""

    remote = False

    def __init__(self, threads: int, jobs: int, gpu: bool) -> None:
        self._threads, self._jobs = threads, jobs
        name, self._gpu_problem = gpu_probe.probe() if gpu else (None, "")
        self._environment = provenance.environment(threads, jobs, name)

    def environments(self) -> list[dict[str, Any]]:
        return [self._environment]

    def gpu_problem(self) -> str:
        return self._gpu_problem

    def close(self) -> None:
        """Workers last only as long as `run`."""

    def run(self, jobs: dict[str, Job], timeout: float) -> Generator[Finished]:
        waiting = list(jobs.items())[::-1]
        finished: queue.SimpleQueue[tuple[str, Result]] = queue.SimpleQueue()
        stored = threading.Semaphore(0)

        def feed(worker: Worker) -> None:
            with suppress(IndexError):
                while True:
                    name, job = waiting.pop()
                    try:
                        result = worker.run(job(), timeout)
                    except Exception as error:
                        result = unsent(error)
                    finished.put((name, result))
                    stored.acquire()  # storing a record must not compete with the next case

        workers = [Worker(self._threads) for _ in range(min(self._jobs, len(jobs)))]
        feeders = [threading.Thread(target=feed, args=[w], daemon=True) for w in workers]
        try:
            for feeder in feeders:
                feeder.start()
            for _ in jobs:
                yield *finished.get(), self._environment
                stored.release()
        finally:
            waiting.clear()
            for worker in workers:
                stored.release()
                worker.close()

"""Running cases on a Dask cluster, with no shared disk.

Dask cannot stop a task, and a task that kills its worker fails its neighbours. So each Dask thread
only hands its case to a worker process of our own, which has the same deadline as a local one.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Generator
from functools import cache
from typing import Any

from dlbench.core.errors import InputError, Unavailable, describe
from dlbench.kernels.threads import usable_cores
from dlbench.plugin.fingerprint import Sources

from . import gpu_probe, provenance
from .case import Result
from .executors import Finished, Job, unsent
from .parcel import Parcel
from .worker import Worker

_local = threading.local()


@cache
def _known_environment(threads: int, jobs: int, gpu: bool) -> dict[str, Any]:
    return provenance.environment(threads, jobs, gpu_probe.probe().name if gpu else None)


def _environment(
    threads: int | None, slots: dict[str, int], gpu: bool, dask_worker: Any
) -> dict[str, Any]:
    """Describe the machine of the Dask worker that this runs on, with its threads and jobs."""
    jobs = slots.get(dask_worker.ip) or dask_worker.state.nthreads
    return _known_environment(threads or max(usable_cores() // jobs, 1), jobs, gpu)


def _run(job: Parcel, timeout: float, core: str, *machine: Any) -> tuple[Result, dict[str, Any]]:
    """Run a case from a Dask thread. `machine` holds `_environment`'s threads, slots and gpu."""
    from distributed import get_worker

    environment = _environment(machine[0], machine[1], machine[2], get_worker())
    if environment["core_source"] != core:
        return Result("error", "the Dask worker has another version of dlbench"), environment
    workers = vars(_local).setdefault("workers", {})
    threads = environment["threads"]
    workers[threads] = workers.get(threads) or Worker(threads)
    return workers[threads].run(job, timeout), environment


class Cluster:
    """The executor that runs cases through the Dask scheduler at `address`."""

    remote = True

    def __init__(
        self, address: str, threads: int | None, gpu: bool, notify: Callable[[str], None]
    ) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Unavailable("--scheduler needs Dask: pip install distributed") from None
        try:
            self._client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._threads, self._gpu = threads, gpu
        if not self._slots():
            notify("Waiting for a Dask worker to join.")
            self._client.wait_for_workers(1)
        try:
            self._environments = list(
                self._client.run(_environment, threads, self._slots(), gpu).values()
            )
        except Exception as error:
            self.close()
            raise Unavailable(f"The Dask workers cannot run dlbench: {describe(error)}") from None

    def _slots(self) -> dict[str, int]:
        """Return how many cases each host can run at once, which is its number of Dask threads."""
        from distributed.comm import get_address_host

        slots: Counter[str] = Counter()
        for address, count in self._client.nthreads().items():
            slots[get_address_host(address)] += count
        return dict(slots)

    def environments(self) -> list[dict[str, Any]]:
        return self._environments

    def gpu_problem(self) -> str:
        if all(environment["gpu"] for environment in self._environments):
            return ""
        return "not every Dask worker has a GPU that CuPy can use"

    def run(self, jobs: dict[str, Job], timeout: float) -> Generator[Finished]:
        from distributed import as_completed

        waiting, running = iter(jobs.items()), as_completed(loop=self._client.loop)
        names: dict[Any, str] = {}
        core = Sources().core()

        def top_up() -> Generator[Finished]:
            """Keep the workers busy. Yields the cases that cannot be sent."""
            slots = self._slots()  # workers may have come or gone
            while len(names) < max(2 * sum(slots.values()), 2) and (entry := next(waiting, None)):
                name, job = entry
                try:
                    arguments = job(), timeout, core, self._threads, slots, self._gpu
                except Exception as error:
                    yield name, unsent(error), self._environments[0]
                    continue
                future = self._client.submit(_run, *arguments, pure=False)
                names[future.key] = name
                running.add(future)

        yield from top_up()
        for future in running:
            try:
                result, environment = future.result()
            except Exception as error:  # Dask has already tried it on other workers
                result, environment = (
                    Result("crashed", f"Dask lost it: {describe(error)}"),
                    self._environments[0],
                )
            yield names.pop(future.key), result, environment
            yield from top_up()

    def close(self) -> None:
        self._client.close()

"""The clock of one timed run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter, process_time, sleep

from dlbench.core import devices
from dlbench.kernels.arrays import Array


@dataclass
class Clock:
    """A stopwatch that starts when it is made. Each reading waits for `array`'s device."""

    array: Array | None = None
    external_seconds: float = 0.0
    """The time it took to learn the run's external dictionaries, which come from clean data."""
    external_stopped: bool = False
    """Whether a budget cut any of them short."""
    _start: float = field(init=False, default=0.0)

    def __post_init__(self) -> None:
        self._start = self.read()

    def read(self) -> float:
        """The run's own seconds so far."""
        if self.array is not None:
            devices.synchronise(self.array)
        return perf_counter() - self._start

    def with_external(self) -> float:
        """The seconds so far, with those of the external dictionaries."""
        return self.read() + self.external_seconds

    @contextmanager
    def paused(self) -> Iterator[float]:
        """Stop the clock, and give its reading."""
        reading = self.read()
        yield reading
        self._start += self.read() - reading


def settle() -> None:
    """Wait out idle BLAS and OpenMP threads, whose spinning would slow whatever is timed next."""
    for _ in range(40):
        before = process_time()
        sleep(0.01)
        if process_time() - before < 0.002:
            return

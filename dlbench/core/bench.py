"""The interface of the bench: the instruments that a task runs an algorithm with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.codes import Codes

from .coders import CoderChoice, Goal
from .dictionary import Dictionary
from .interfaces import Algorithm, Context, Learner, Shape


@dataclass(frozen=True)
class Snapshot:
    """A learner's dictionary at one point of its run."""

    iteration: int
    """How many iterations had ended."""
    seconds: float
    """How long they took."""
    dictionary: Dictionary
    """The dictionary that the learner yielded then."""


@dataclass(frozen=True)
class Learned:
    """A learner's run."""

    snapshots: list[Snapshot]
    """Its dictionary after iterations 1, 2, 3, 5, 8 and so on, and after the last one."""

    @property
    def dictionary(self) -> Dictionary:
        """The last dictionary, which is the learner's result."""
        return self.snapshots[-1].dictionary


@dataclass(frozen=True)
class Coded:
    """Signals after coding."""

    codes: Codes
    """Their codes, which have been checked for their shape, their values and their sparsity."""
    estimate: Array
    """What the codes stand for, on the host and in float64. The bench works this out itself."""

    def objective(self, signals: Array, penalty: float) -> float:
        """The mean over the signals of |y - xD|^2 / 2 + penalty |x|_1."""
        errors = np.square(signals - self.estimate).sum() / 2
        return float(errors + penalty * abs(self.codes.values).sum(dtype=np.float64)) / len(signals)


class Bench(ABC):
    """Runs an algorithm on the same terms as its rivals, and adds up what that costs.

    Times, peak memory and sizes go into the case's row by themselves. If a task learns or codes
    several times, the row has the sums.
    """

    seed: int
    """The seed of the case."""
    dtype: str
    """The precision that the algorithm works in."""

    @abstractmethod
    def give(self, array: Any) -> Any:
        """A read-only copy for the algorithm, in the case's precision and on its device.

        On the CPU, `FileRows` stay in their files, for `learn` to stream.
        """

    @abstractmethod
    def learn(
        self,
        learner: Learner,
        signals: Array,
        patch_shape: Shape | None = None,
        external: Array | None = None,
        share: float = 1.0,
        mask: Array | None = None,
    ) -> Learned:
        """Warm a learner up, and then time it on signals from `give`.

        `external` holds clean signals for a composite. `share` is the part of the case's time
        budget that this run may use. A learner that cannot heed a `mask` is skipped; zero the
        unknown entries of the signals yourself.
        """

    @abstractmethod
    def learn_once(self, learner: Learner, signals: Array, patch_shape: Shape | None) -> Learned:
        """As `learn`, for signals that many cases share. They need not come from `give`.

        Each worker learns the dictionary once, and every case that uses it is charged in full.
        """

    @abstractmethod
    def code(
        self,
        dictionary: Dictionary,
        signals: Array,
        goal: int | Goal,
        timed: bool = True,
        coder: CoderChoice | None = None,
    ) -> Coded:
        """Code signals from `give`, to a sparsity or to any `Goal`.

        The task's setting `coder` comes first, and then this argument. Without either, a sparsity
        is met by the dictionary's own coder, and a `Goal` by OMP or the lasso.
        """

    @abstractmethod
    def with_coder(self, dictionary: Dictionary) -> Dictionary:
        """The dictionary as `code` uses it, for a task that calls `encode` in some other way."""

    @abstractmethod
    def context(self, patch_shape: Shape | None, external: Array | None = None) -> Context:
        """A context, with a freshly seeded generator, for calling a coder or a denoiser."""

    @abstractmethod
    def warm_up[T](self, algorithm: Algorithm, call: Callable[[], T], *purpose: object) -> T:
        """Make `call` off the clock, so that imports and compilation are not timed later.

        A worker makes it once for each algorithm and `purpose`, and remembers the result.
        """

    @abstractmethod
    def time[T](self, call: Callable[[], T], array: Array, repeat: bool = True) -> T:
        """Return what `call` returns, and add its time to `encode_seconds`.

        With `repeat`, a quick call is made several times, and the median counts. The clock waits
        for the device that holds `array`.
        """

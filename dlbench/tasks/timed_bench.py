"""The bench that workers use: it times an algorithm, and checks what the algorithm returns."""

from __future__ import annotations

import copy
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from dlbench.api.encoding import make_coder
from dlbench.core import devices, digests, learner_loop, parameters
from dlbench.core.bench import Bench, Coded, Learned, Snapshot
from dlbench.core.coders import Coder, CoderChoice, Goal, Recoded
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import BadOutput, NotApplicable
from dlbench.core.file_rows import FileRows
from dlbench.core.interfaces import Algorithm, Context, Learner, Shape
from dlbench.kernels.arrays import Array, on_gpu, read_only, to_host
from dlbench.kernels.codes import Codes

from . import memory, scoring
from .clock import Clock, settle
from .costs import Costs
from .shelf import Shelf

UNLIMITED = 10**9
"""The iterations of a learner that is to run until its budget stops it."""

# What a worker remembers between its cases: warm-ups, and the results of `learn_once`.
_warm: dict[str, Any] = {}
_learned_once: dict[str, tuple[Learned, Costs]] = {}


@dataclass
class TimedBench(Bench):
    """The instruments of one case. `Bench` documents the methods."""

    compilations: ClassVar[int] = 0
    """How often Numba or CuPy has compiled or loaded code in this process, as the worker counts."""

    seed: int
    dtype: str = "float32"
    device: str = "cpu"
    budget: float | None = None
    """Seconds after which a learner is stopped."""
    fill_budget: bool = False
    """Whether a learner goes on past its own `iterations` until then."""
    coder: Coder | None = None
    """The task's coder, if it names one."""
    costs: Costs = field(default_factory=Costs)
    compiled_on_clock: bool = False
    """Whether code was compiled during a timed call, which spoils its time."""
    _given: list[tuple[Array, Array]] = field(default_factory=list)
    _clock: Clock = field(default_factory=Clock)
    _patch_shape: Shape | None = None
    _stand_in: Coder | None = None
    """What codes an l1 learner's atoms with a fixed number of them, since its own coder cannot."""

    def give(self, array: Any) -> Any:
        if isinstance(array, FileRows) and self.device == "cpu":
            return array.astype(self.dtype)
        original = np.ascontiguousarray(array, self.dtype)
        if self.device == "cpu":
            given = read_only(original.copy())
        else:
            first = devices.to_device(original[:1], self.device)  # this starts CUDA, off the clock
            clock = Clock(first)
            given = devices.to_device(original, self.device)
            self.costs.add(Costs(transfer_seconds=clock.read()))
        self._given.append((given, original))
        return given

    def check_inputs(self) -> None:
        """Refuse a run that changed its input, as compiled code can even if that is read-only."""
        if not all(np.array_equal(to_host(given), original) for given, original in self._given):
            raise BadOutput("it changed its input; copy an array before writing to it")

    def context(self, patch_shape: Shape | None, external: Array | None = None) -> Context:
        context = Context(np.random.default_rng(self.seed), patch_shape)
        if external is None:
            return context

        def learn_external(learner: Learner) -> Dictionary:
            # The external half of a composite gets half of the budget, and the caller the rest.
            half = replace(self, budget=self.budget and self.budget / 2)
            with self._clock.paused():
                learned, costs = half._learn_once(learner, external, patch_shape)
            self.compiled_on_clock |= half.compiled_on_clock
            self._clock.external_stopped |= costs.stopped_learning
            self._clock.external_seconds += costs.learn_seconds or 0
            return learned.dictionary

        return replace(context, external=learn_external)

    def warm_up[T](self, algorithm: Algorithm, call: Callable[[], T], *purpose: object) -> T:
        key = digests.digest([_identity(algorithm), self.dtype, self.device, repr(purpose)])
        if key not in _warm:
            _warm[key] = call()
        return _warm[key]

    def time[T](self, call: Callable[[], T], array: Array, repeat: bool = True) -> T:
        times: list[float] = []
        results: list[T] = []
        compilations = TimedBench.compilations
        settle()
        while not times or (repeat and _worth_repeating(times)):
            self._clock = clock = Clock(array)
            results = [*results[:1], call()]
            times.append(clock.with_external())
        # With three times or more, the median leaves out the one that compiled.
        self.compiled_on_clock |= TimedBench.compilations > compilations and len(times) < 3
        self.costs.add(Costs(encode_seconds=statistics.median(times)))
        return results[0]

    def with_coder(self, dictionary: Dictionary) -> Dictionary:
        coder = self.coder or self._stand_in
        return (
            dictionary
            if coder is None
            else Recoded(dictionary, coder, self._patch_shape, self.seed)
        )

    def code(
        self,
        dictionary: Dictionary,
        signals: Array,
        goal: int | Goal,
        timed: bool = True,
        coder: CoderChoice | None = None,
    ) -> Coded:
        dictionary.validate()
        wanted = goal if isinstance(goal, Goal) else Goal(goal)
        used = self.with_coder(dictionary)
        if coder is not None or isinstance(goal, Goal):
            chosen = self.coder or make_coder(coder or wanted.usual_coder)
            used = Recoded(dictionary, chosen, self._patch_shape, self.seed)
            self.costs.coder = parameters.label(chosen)

        def encode(rows: slice = slice(None)) -> Codes:
            if not isinstance(used, Recoded):
                return used.encode(signals[rows], wanted.sparsity)
            mask = None if wanted.mask is None else wanted.mask[rows]
            return used.solve(signals[rows], replace(wanted, mask=mask))

        if timed:
            encode(slice(64))  # a first call may import or compile
        codes = self.time(encode, signals) if timed else encode()
        return scoring.decoded(codes, dictionary, len(signals), wanted)

    def learn(
        self,
        learner: Learner,
        signals: Array,
        patch_shape: Shape | None = None,
        external: Array | None = None,
        share: float = 1.0,
        mask: Array | None = None,
    ) -> Learned:
        if mask is not None and "mask" not in learner.goals:
            raise NotApplicable("it cannot learn from signals with missing entries")
        run = self._learn(learner, signals, patch_shape, external, share, mask)
        return self._charge(learner, *run, patch_shape)

    def learn_once(self, learner: Learner, signals: Array, patch_shape: Shape | None) -> Learned:
        return self._charge(learner, *self._learn_once(learner, signals, patch_shape), patch_shape)

    def _charge(
        self, learner: Learner, learned: Learned, costs: Costs, patch_shape: Shape | None
    ) -> Learned:
        """Add a learner's run to the costs of the case, and note how its atoms will be coded."""
        self.costs.add(costs)
        if "sparsity" not in learner.goals or learner_loop.has_penalty(learner):
            self._stand_in = make_coder("omp")
        coder, self._patch_shape = self.coder or self._stand_in, patch_shape
        self.costs.coder = parameters.label(coder) if coder else learned.dictionary.coder
        return learned

    def _learn_once(
        self, learner: Learner, signals: Array, patch_shape: Shape | None
    ) -> tuple[Learned, Costs]:
        settings = self.seed, self.dtype, self.device, self.budget, self.fill_budget, patch_shape
        key = digests.digest([_identity(learner), settings, digests.of_array(signals)])
        if key not in _learned_once:
            learned, costs = self._learn(learner, self.give(signals), patch_shape)
            self.check_inputs()
            if len(_learned_once) >= 64:
                del _learned_once[next(iter(_learned_once))]
            _learned_once[key] = Learned(learned.snapshots[-1:]), costs
        return copy.deepcopy(_learned_once[key])

    def _learn(
        self,
        learner: Learner,
        signals: Array,
        shape: Shape | None,
        external: Array | None = None,
        share: float = 1.0,
        mask: Array | None = None,
    ) -> tuple[Learned, Costs]:
        if isinstance(signals, FileRows) and not learner.takes_file_rows:
            signals = self.give(np.array(signals))  # so that loading is off the clock

        def rehearse() -> int:
            """Run two iterations on other memory, and return how many dictionaries came."""
            brief, context = _with_iterations(learner, 2), self.context(shape, external)
            context = replace(context, mask=None if mask is None else mask[::-1].copy())
            other = signals if isinstance(signals, FileRows) else signals[::-1].copy()
            return len(list(islice(learner_loop.snapshots(brief, other, context), 2)))

        # Only a learner that yields as it goes can be stopped, so only that one is let run on.
        if self.warm_up(learner, rehearse, signals.shape, mask is None) > 1 and self.fill_budget:
            learner = _with_iterations(learner, UNLIMITED)
        settle()
        context = replace(
            self.context(shape, external), mask=None if mask is None else read_only(mask)
        )
        peak = memory.watch_card() if on_gpu(signals) else memory.watch()
        compilations = TimedBench.compilations
        self._clock = clock = Clock(signals)
        budget = self.budget and share * self.budget
        context = replace(context, budget=budget, elapsed=clock.with_external)
        with Shelf() as shelf:
            steps = learner_loop.snapshots(learner, signals, context)
            marks, stopped = _follow(steps, clock, budget, shelf)
            peak_mb = peak()
            learned = Learned([Snapshot(*mark, shelf.get(slot)) for slot, mark in enumerate(marks)])
        self.compiled_on_clock |= TimedBench.compilations > compilations
        result, last = (
            learner_loop.checked(learner, learned.dictionary, signals),
            learned.snapshots[-1],
        )
        if on_gpu(signals) and not on_gpu(result.atoms):
            raise BadOutput("it was given signals on the GPU, but returned atoms on the host")
        return learned, Costs(
            learn_seconds=last.seconds + clock.external_seconds,
            external_seconds=clock.external_seconds or None,
            peak_mb=peak_mb,
            iterations_run=last.iteration,
            n_atoms=result.shape[0],
            n_parameters=result.n_parameters,
            stopped_learning=stopped,
            stopped_external=clock.external_stopped,
        )


def _follow(
    steps: Iterator[Dictionary], clock: Clock, budget: float | None, shelf: Shelf
) -> tuple[list[tuple[int, float]], bool]:
    """Run a learner to its end or its budget, and shelve ever fewer of its dictionaries.

    Returns the iteration and the time of each one that was shelved, and whether the budget stopped
    the learner.
    """
    marks: list[tuple[int, float]] = []
    settled, due = 0, 1  # the first `settled` slots are final, and the next is overwritten

    def shelve(iteration: int, seconds: float, dictionary: Dictionary) -> None:
        shelf.put(settled, dictionary)
        marks[settled:] = [(iteration, seconds)]

    for iteration, dictionary in enumerate(steps, 1):
        if iteration == due or budget:
            with clock.paused() as seconds:
                # An iteration that ends past the budget does not count, unless it is the first.
                if marks and budget and seconds + clock.external_seconds > budget:
                    return marks, True
                shelve(iteration, seconds, dictionary)
                if iteration == due:
                    settled, due = settled + 1, math.ceil(1.5 * due)
    seconds = clock.read()  # work after the last yield is work too
    if marks[-1][0] < iteration:
        shelve(iteration, seconds, dictionary)
    marks[-1] = iteration, seconds
    return marks, False


def forget_learned() -> None:
    """Forget what `learn_once` remembers, whose times may include compilation."""
    _learned_once.clear()


def _worth_repeating(times: list[float]) -> bool:
    """Whether to time a call again: up to 3 times within a second, and up to 25 within 0.1 s."""
    return sum(times) < 1 if len(times) < 3 else sum(times) < 0.1 and len(times) < 25


def _identity(algorithm: Algorithm) -> list[Any]:
    return [type(algorithm).__module__, algorithm.name, parameters.values(algorithm)]


def _with_iterations(learner: Learner, count: int) -> Learner:
    """A copy with this many iterations: its own, or else those of the part that it runs last."""
    changed = copy.deepcopy(learner)
    for owner in [changed, *changed.parts()[-1:]]:
        if "iterations" in parameters.names(owner):
            object.__setattr__(owner, "iterations", count)
            break
    return changed

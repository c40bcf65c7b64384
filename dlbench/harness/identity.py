"""Giving each case its data, and the name under which its record is stored."""

from __future__ import annotations

import math
import threading
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from dlbench.core import digests, learner_loop, parameters
from dlbench.core.datasets import Dataset
from dlbench.core.errors import InputError, NotApplicable, describe
from dlbench.core.interfaces import Learner
from dlbench.core.task import Problem
from dlbench.data.image_sets import ImageSet
from dlbench.plugin import fingerprint
from dlbench.plugin.plugin_file import homes
from dlbench.plugin.registry import Registry
from dlbench.plugin.source_imports import OURS

from .case import Case, Result

KEPT_BYTES = 1 << 28

# Data is made by the code that this process imported, so the digest is taken at import, before the
# files can be edited.
_CORE = fingerprint.Sources().core()


@dataclass(frozen=True)
class _Facts:
    """What is remembered of a problem after its arrays have been dropped from memory."""

    shape: tuple[int, int] | None = None
    rms: float | None = None
    extras: str = ""
    verdict: Result | None = None


class Problems:
    """Makes the data of cases, and keeps as much as fits, since many cases share theirs."""

    def __init__(self) -> None:
        self._kept: dict[str, Problem] = {}
        self._bytes = 0
        self._facts: dict[str, _Facts] = {}
        self._lock = threading.Lock()

    def get(self, case: Case) -> Problem:
        key = case.data_id()
        with self._lock:
            if key not in self._kept:
                while self._bytes > KEPT_BYTES:
                    self._bytes -= _size(self._kept.pop(next(iter(self._kept))))
                self._kept[key] = case.problem()
                self._bytes += _size(self._kept[key])
            return self._kept[key]

    def vetted(self, case: Case) -> Case:
        """Return the case, with a verdict (skipped or error) if its data cannot be made.

        Raises `InputError` if the learner's sizes cannot fit the data.
        """
        if (key := case.data_id()) not in self._facts:
            self._facts[key] = self._inspect(case)
        facts = self._facts[key]
        if isinstance(case.algorithm, Learner) and facts.shape:
            learner_loop.check_sizes(case.algorithm, np.broadcast_to(0.0, facts.shape))
        return replace(
            case,
            data_rms=facts.rms,
            data_extras=facts.extras,
            verdict=case.verdict or facts.verdict,
        )

    def _inspect(self, case: Case) -> _Facts:
        try:
            problem = self.get(case)
        except NotApplicable as error:
            return _Facts(verdict=Result("skipped", f"not applicable: {error}"))
        except InputError:
            raise
        except Exception as error:
            return _Facts(verdict=Result("error", f"making its data failed: {describe(error)}"))
        signals = problem.test if problem.train is None else problem.train
        exact = [x for x in problem.extras.values() if np.asarray(x).dtype.kind in "biuU"]
        return _Facts(
            shape=(len(signals), math.prod(problem.patch_shape or signals.shape[1:2])),
            rms=float(np.sqrt(np.mean(problem.test**2))),
            extras=digests.digest([digests.of_array(np.asarray(x)) for x in exact])[:8]
            if exact
            else "",
        )


def _size(problem: Problem) -> int:
    return sum(x.nbytes for x in problem.members() if isinstance(x, np.ndarray))


def _origin(dataset: Dataset, sources: fingerprint.Sources, known: Registry) -> str | None:
    """A digest of all that a dataset's signals are made from, where that is known."""
    if isinstance(dataset, ImageSet) and type(dataset).signals is ImageSet.signals:
        colours = dataset.arrays() if dataset.has_channels else {}
        images = [
            [name, digests.of_array(x)] for name, x in [*dataset.images().items(), *colours.items()]
        ]
        return digests.digest([images, _CORE])
    if not dataset.synthetic:
        return None
    package = type(dataset).__module__.partition(".")[0]
    if type(dataset) in homes:
        return digests.digest([sources.of_plugin(dataset), _CORE])
    if package in known.code.keys() - known.unsure:
        return digests.digest([known.code[package], sources.of_plugin(dataset), _CORE])
    return None


def identify(
    cases: list[Case], problems: Problems, sources: fingerprint.Sources, known: Registry
) -> list[tuple[str, Case]]:
    """Each case with a digest of all that decides its result, apart from the machine.

    Data is made only where its origin is unknown, so that resuming a long run is quick.
    """
    origins: dict[int, str | None] = {}
    contents: dict[str, str] = {}
    codes: dict[int, str] = {}
    named = []
    for case in cases:
        data = None
        with suppress(Exception):  # `Problems.vetted` meets the same error, and reports it
            if id(case.dataset) not in origins:
                origins[id(case.dataset)] = None
                origins[id(case.dataset)] = _origin(case.dataset, sources, known)
            # Another package's task may make its data from files that no digest here covers.
            is_ours = type(case.task).__module__.partition(".")[0] in OURS
            if (data := origins[id(case.dataset)] if is_ours else None) is None:
                if (key := case.data_id()) not in contents:
                    contents[key] = ""
                    contents[key] = problems.get(case).digest()
                data = contents[key]
        plugins = case.plugins()
        for plugin in plugins:
            codes[id(plugin)] = codes.get(id(plugin)) or sources.of_plugin(plugin)
        code = [[parameters.label(plugin), codes[id(plugin)]] for plugin in plugins]
        columns = case.columns() | ({"trial": True} if case.is_trial else {})
        name = digests.digest([columns, data, code])
        named.append(
            (name, replace(case, source=digests.digest(sorted({source for _, source in code}))))
        )
    return named

"""The file from which a run of `dlbench.learn` that was stopped goes on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any

from dlbench.core import archive, digests, parameters
from dlbench.core.errors import InputError
from dlbench.core.file_rows import FileRows
from dlbench.core.interfaces import Context, Learner
from dlbench.kernels.arrays import on_gpu, to_host
from dlbench.plugin.fingerprint import Sources

EVERY_SECONDS = 30.0
_TERMS = "learner", "settings", "device", "code", "seed", "signals"


class Checkpoint:
    """Saves a learner's state now and then, with all that another run must share to resume it."""

    def __init__(
        self, path: Path, learner: Learner, seed: int | None, signals: Any, context: Context
    ) -> None:
        if not learner.resumes:
            raise InputError(f"{learner.name} cannot resume, so it takes no checkpoint.")
        self._path, self._learner, self._seed, self._context = path, learner, seed, context
        self._signals, self._due = signals, monotonic() + EVERY_SECONDS
        self._iterations = 0

    @cached_property
    def _terms(self) -> dict[str, str]:
        """They take a pass over the signals, which a short run is spared."""
        learner, context, sources = self._learner, self._context, Sources()
        data = [_digest(x) for x in (self._signals, context.init, context.mask) if x is not None]
        code = sources.core(), sources.of_plugin(learner)
        terms = (
            learner.name,
            parameters.values(learner),
            on_gpu(self._signals),
            code,
            self._seed,
            data,
        )
        return {name: digests.digest(term) for name, term in zip(_TERMS, terms, strict=True)}

    def context(self) -> Context:
        """The run's context, which resumes from the file if there is one."""
        context = replace(self._context, offer=self._offer)
        if not self._path.exists():
            return context
        try:
            state = archive.read(self._path)
            terms = {name: str(state.pop(f".{name}")) for name in _TERMS}
            self._iterations = int(state.pop(".iterations"))
        except MemoryError:
            raise
        except Exception:  # a damaged archive can raise anything
            raise InputError(
                f"{self._path} is damaged, or is no checkpoint. Move it away to start afresh."
            ) from None
        if different := [name for name in _TERMS if terms[name] != self._terms[name]]:
            raise InputError(
                f"{self._path} is the checkpoint of a run that differs in its {different[0]}. "
                "Repeat that run to resume it, or delete the file to start afresh."
            )
        return replace(context, resume=state)

    def counting(self, progress: Callable[[], object]) -> Callable[[], object]:
        """Tell `progress` of the earlier runs' iterations, and return what counts the rest."""
        for _ in range(self._iterations):
            progress()

        def count() -> None:
            self._iterations += 1
            progress()

        return count

    def _offer(self, state: Callable[[], Mapping[str, Any]]) -> None:
        if monotonic() >= self._due:
            own = {f".{k}": v for k, v in (self._terms | {"iterations": self._iterations}).items()}
            archive.write(self._path, {k: to_host(v) for k, v in {**state(), **own}.items()})
            self._due = monotonic() + EVERY_SECONDS


def _digest(array: Any) -> Any:
    return array.digest() if isinstance(array, FileRows) else digests.of_array(array)

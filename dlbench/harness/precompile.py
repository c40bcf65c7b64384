"""Compiling every kernel ahead of its use, by running each algorithm on a little data."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

import numpy as np

from dlbench.api.denoising import denoise
from dlbench.api.encoding import encode
from dlbench.api.inpainting import inpaint
from dlbench.api.learning import learn
from dlbench.core import parameters
from dlbench.core.errors import describe
from dlbench.core.interfaces import Denoiser, Learner
from dlbench.core.structures import Composite, Dense, UnionOfBases
from dlbench.kernels import dispatch
from dlbench.kernels.arrays import Array
from dlbench.kernels.codes import Codes
from dlbench.kernels.threads import use_threads
from dlbench.plugin import registry

Rehearsal = Callable[[], object]
SMALL = {"iterations": 10, "rounds": 1, "n_atoms": 100, "n_bases": 6, "sparsity": 3}
KILLED = "a process was ended, as it is when memory runs out. Try fewer --jobs."


def _noise(dtype: str, *shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def _omp(route: str, dtype: str) -> None:
    from dlbench.kernels.cpu.pursuit.dense_omp import ROUTES
    from dlbench.kernels.simd.blocks import readable

    rows = readable(_noise(dtype, 20, 16))
    codes = Codes.empty(rows, 3, len(rows))
    ROUTES[route](rows, 3)(rows, 0.0, codes.indices, codes.values)


def _pursuits(dtype: str) -> None:
    signals, atoms = _noise(dtype, 500, 16), _noise(dtype, 40, 16)
    encode(signals, atoms, 3, coder="ols")
    encode(signals, atoms, 3, mask=signals > -1)
    encode(signals, atoms, 3, coder="shortlist-omp")


def _lasso(dtype: str) -> None:
    learn(_noise(dtype, 500, 16), n_atoms=40, penalty=0.5, positive_atoms=True, iterations=2)
    encode(_noise(dtype, 500, 16), _noise(dtype, 40, 16), penalty=0.5)


def _bases(dtype: str) -> None:
    """Many signals go through the screen, and a few do not."""
    union = UnionOfBases(np.linalg.qr(_noise(dtype, 8, 16, 16))[0])
    for count in (10, 1000):
        for dictionary in (union, Composite(union, Dense(union.bases[0]))):
            encode(_noise(dtype, count, 16), dictionary, 3)


def _large_updates(dtype: str) -> None:
    """The kernels that only long atoms, many signals for each atom, or a plugin call for."""
    dispatch.refit_atoms(np.eye(4, dtype=dtype), _noise(dtype, 4, 4), _noise(dtype, 4, 4))
    dispatch.polar(_noise(dtype, 1, 100, 100), np.eye(100, dtype=dtype)[None])
    learn(_noise(dtype, 20000, 4), "ak-svd", n_atoms=4, sparsity=2, iterations=1)


def _learner(name: str, dtype: str) -> None:
    settings = parameters.accepted(registry.find(Learner, name), SMALL)
    learn(_noise(dtype, 300, 64), name, **settings)


def _denoiser(name: str, dtype: str) -> None:
    denoise(50 * _noise(dtype, 24, 24), 10, name)


def _inpainting(dtype: str) -> None:
    image = _noise(dtype, 24, 24)
    inpaint(image, image > -1)


def _compiled(kind: Any) -> list[str]:
    """The built-in algorithms that have kernels of their own, unlike peers and composites."""
    found = registry.built_in().all(kind).items()
    return [x for x, cls in found if not cls.requires and not getattr(cls, "uses_external", False)]


def rehearsals(dtypes: list[str]) -> dict[str, Rehearsal]:
    """Small jobs that between them call every kernel. Those that others build on come first."""
    from dlbench.kernels.cpu.pursuit.route_costs import CODING as ROUTES

    jobs: dict[str, Callable[[str], None]] = {f"omp by {x}": partial(_omp, x) for x in ROUTES}
    jobs |= {"pursuits": _pursuits, "bases": _bases, "lasso": _lasso}
    jobs |= {name: partial(_denoiser, name) for name in _compiled(Denoiser)}
    jobs |= {name: partial(_learner, name) for name in _compiled(Learner)}
    jobs |= {"large updates": _large_updates, "inpainting": _inpainting}
    return {f"{name}, {x}": partial(job, x) for name, job in jobs.items() for x in dtypes}


def _rehearse(rehearsal: Rehearsal) -> str:
    try:
        with use_threads(1):
            rehearsal()
    except Exception as error:
        return describe(error)
    return ""


def _keep_quiet() -> None:
    from dlbench.kernels import compiling

    compiling.announce = lambda: None  # type: ignore[assignment]


def perform(jobs: dict[str, Rehearsal], processes: int) -> Iterator[tuple[str, str]]:
    """Yield each job's name as it ends, with its error if it had one.

    The processes import the main module again, so this is only for the command line.
    """
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(processes, len(jobs)), context, _keep_quiet)
    try:
        names = {pool.submit(_rehearse, job): name for name, job in jobs.items()}
        for future in as_completed(names):
            killed = isinstance(future.exception(), BrokenProcessPool)
            yield names[future], KILLED if killed else future.result()
    finally:
        pool.terminate_workers()

"""The base of every plugin, and the two interfaces that work on a whole data set.

A plugin is a frozen dataclass. Its fields are its parameters, and a string below a field says what
that parameter means.
"""

from __future__ import annotations

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from dlbench.kernels.arrays import Array
from dlbench.kernels.threads import thread_count

from .dictionary import Dictionary
from .errors import NotApplicable

Shape: TypeAlias = tuple[int, ...]
"""The sides of a patch: (64,) in a recording, (8, 8) in an image, or (4, 4, 4) in a volume."""


class Plugin:
    """What every plugin declares. `dlbench list` shows the first line of its docstring."""

    name: ClassVar[str]
    """What users call it in commands, suites and results. No two plugins may share a name."""
    reference: ClassVar[str] = ""
    """The paper that it comes from."""
    licence: ClassVar[str] = ""
    """The terms of the library or data that it wraps."""
    requires: ClassVar[Mapping[str, str]] = {}
    """Optional packages that it needs, as {module to import: name to install}."""

    @classmethod
    def unavailable(cls) -> str:
        """Why the plugin cannot run here, with the remedy. Empty if it can."""
        missing = [
            pip for module, pip in cls.requires.items() if not importlib.util.find_spec(module)
        ]
        return f"not installed: pip install {' '.join(missing)}" if missing else ""

    def parts(self) -> Sequence[Plugin]:
        """The other plugins that this one runs, in order. If one changes, its cases run again."""
        return ()


class Algorithm(Plugin):
    """A plugin that is benchmarked: a learner, a denoiser or a coder."""

    devices: ClassVar[tuple[str, ...]] = ("cpu",)
    """Where it runs. With "gpu" among them, it is also given CuPy arrays."""
    dtypes: ClassVar[tuple[str, ...]] = ("float32", "float64")
    """The precisions that it really computes in. It is given arrays in one of these."""
    tuned_on: ClassVar[tuple[str, ...]] = ()
    """The datasets on whose data its defaults were chosen. Tables on those datasets say so."""

    @classmethod
    def dtype_for(cls, wanted: str) -> str:
        """The precision that is wanted if the algorithm has it, or else the one that it has."""
        return wanted if wanted in cls.dtypes else cls.dtypes[0]


def _no_external(learner: Learner) -> Dictionary:
    raise NotApplicable("it needs a second, clean set of signals (external=), and there is none")


@dataclass(frozen=True)
class Context:
    """What an algorithm may know besides its data."""

    rng: np.random.Generator
    """The only source of randomness to use."""
    patch_shape: Shape | None = None
    """The sides of a patch, if each signal is one, flattened row by row."""
    init: Array | None = None
    """Unit atoms to start from. Only a learner with `takes_init` is given any."""
    external: Callable[[Learner], Dictionary] = _no_external
    """Trains the given learner on clean signals from other images, and returns its dictionary."""
    peak: float = 255.0
    """In image denoising, the distance from black to white."""
    threads: int = field(default_factory=thread_count)
    """How many threads the algorithm may use."""
    mask: Array | None = None
    """True where an entry of the signals is known. The others are zero.

    Only a learner with "mask" among its `goals` is given one.
    """
    budget: float | None = None
    """The seconds after which the learner will be stopped. A schedule should end by then."""
    elapsed: Callable[[], float] = float
    """Gives the seconds of that budget that are used up. It leaves out the harness's own work."""
    resume: Mapping[str, Array] | None = None
    """For a learner that `resumes`: a state that it offered in an earlier run, to go on from."""
    offer: Callable[[Callable[[], Mapping[str, Any]]], None] = lambda state: None
    """For such a learner to call between iterations, with a function that gives its whole state.

    The state holds arrays, numbers and text, by name. It is asked for only when it is to be saved.
    """

    def spent(self) -> float:
        """The share of the time budget that is used up. It is zero if there is no budget."""
        return self.elapsed() / self.budget if self.budget else 0.0


class Learner(Algorithm, ABC):
    """Learns a dictionary from signals. With no more code it joins every task."""

    goals: ClassVar[tuple[str, ...]] = ("sparsity",)
    """What it can learn for.

    With "penalty" or "positive" it has a parameter of that name, which means what it does in a
    `Goal`, and which tasks set. So it has with "bias", which asks for a `decoder_bias`. With "mask"
    it heeds `context.mask`. Without "sparsity", its dictionaries' own coder need not keep to a
    number of atoms, and OMP scores them at one.
    """
    takes_init: ClassVar[bool] = False
    """Whether it starts from `context.init`, when that is given."""
    streams: ClassVar[bool] = False
    """Whether it reads signals a part at a time, in any layout and type.

    `dlbench.learn` then passes them on as they are, so that a mapped file is never copied.
    """
    takes_file_rows: ClassVar[bool] = False
    """Whether it needs only the signals' `shape` and rows by index, so they may be `FileRows`."""
    resumes: ClassVar[bool] = False
    """Whether it calls `context.offer`, and goes on from `context.resume` as if never stopped."""
    untrained: ClassVar[bool] = False
    """Whether it is a baseline that ignores the signals. Figures of time draw it as a line."""
    uses_external: ClassVar[bool] = False
    """Whether it calls `context.external`. It then joins only the denoising tasks."""

    def working_values(self, n_signals: int, n_features: int) -> int:
        """About how many numbers it holds besides the signals.

        Sizes at which this passes 2^31 are refused before the learner starts.
        """
        return getattr(self, "n_atoms", 0) * n_features

    @abstractmethod
    def learn(self, signals: Array, context: Context) -> Iterator[Dictionary]:
        """Yield the dictionary after each iteration. `signals` is (n_signals, n_features)."""


class Denoiser(Algorithm):
    """Removes white Gaussian noise of deviation `sigma`. It implements either method, or both."""

    dimensions: ClassVar[tuple[int, ...]] = (2,)
    """What `denoise_image` takes: 1 for a recording, 2 for an image, and 3 for a volume.

    With 3 but not 2, it is given an image with bands as one volume.
    """
    takes_colour: ClassVar[bool] = False
    """Whether `denoise_image` has a colour mode of its own, and is given (height, width, 3) too."""

    @classmethod
    def methods(cls) -> list[str]:
        """The names of the denoising methods that this class implements."""
        both = "denoise_patches", "denoise_image"
        return [name for name in both if getattr(cls, name) is not getattr(Denoiser, name)]

    def denoise_patches(self, noisy: Array, sigma: float, context: Context) -> Array:
        """An estimate of the clean patches, which are rows with their means removed."""
        raise NotImplementedError

    def denoise_image(self, noisy: Array, sigma: float, context: Context) -> Array:
        """An estimate of the clean grey image, or of an array of its other `dimensions`."""
        raise NotImplementedError

    def denoise_axes(self, noisy: Array, sigma: float, context: Context) -> Array:
        """As `denoise_image`, for several channels at once, of shape (channels, *sides).

        They are the principal axes of the colours or bands, strongest first. A denoiser that does
        not implement this is given them one by one.
        """
        raise NotImplementedError

    def smooth_image(self, image: Array, sigma: float, step: int, context: Context) -> Array:
        """One `step` of inpainting: remove from a grey image what could be noise of `sigma`.

        By default it is `denoise_image`. The image is nearly clean, so less work may do as well.
        """
        return self.denoise_image(image, sigma, context)

"""The activations of a language model, computed once into the user's cache."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
import platformdirs
from filelock import FileLock

import dlbench
from dlbench import Count, InputError, Signals

from .language_model import NextTokenLoss, batches, layer_of
from .research import locate

FORMAT_VERSION = 1
MAX_TEXT_BYTES = 1 << 27
HELD_OUT = 0.1
"""The share of a user's text, at its end, that is held out."""


@dataclass(frozen=True)
class Activations(dlbench.Dataset):
    """The residual stream of a Hugging Face model, as it reads a text.

    Each context's first token is left out. The held-out signals come from other text.
    """

    name = "activations"
    reference = "Biderman and others, Pythia, 2023; Merity and others, WikiText, 2016"
    licence = "third parties' model and text, downloaded on first use"
    requires: ClassVar[Any] = {"torch": "torch", "transformers": "transformers"}
    model: str = "EleutherAI/pythia-70m-deduped"
    """The model's name on the Hugging Face hub, or its folder."""
    layer: Count = 4
    """The activations are those after this many of its blocks."""
    text: str = "wikitext-2"
    """A UTF-8 file, whose last tenth is held out; or WikiText-2's test and validation texts."""
    context: Annotated[int, msgspec.Meta(ge=3)] = 128
    """How many tokens the model reads at once."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        found = self.stream(n_train, n_test, patch_shape, rng)
        return replace(found, train=found.train[:])

    def stream(
        self,
        n_train: int | None,
        n_test: int,
        patch_shape: tuple[int, ...],
        rng: np.random.Generator,
    ) -> Signals:
        """The seed chooses the held-out contexts, but not those for training."""
        (training, held_out), rows = self._texts(), self.context - 1
        stored = self._stored(held_out, max(n_test // rows, 1), int(rng.integers(1 << 32)))
        test, tokens = dlbench.open_rows(stored / "rows.npy")[:], np.load(stored / "tokens.npy")
        can_score = (stored / "predicts").exists() and len(test) <= n_test
        downstream = NextTokenLoss(self._model(), self.layer, tokens, test) if can_score else None
        stored = self._stored(training, n_train and -(-n_train // rows), 0)
        train = dlbench.open_rows(stored / "rows.npy")
        train = train.only(range(min(n_train or len(train), len(train))))
        return Signals(train, test[:n_test], downstream=downstream)

    def _model(self) -> str:
        folder = Path(self.model).expanduser()
        return str(folder.resolve()) if folder.is_dir() else self.model

    def _texts(self) -> tuple[str, str]:
        """The texts to train on and to hold out."""
        if self.text == "wikitext-2":
            first, second = map(_read, locate(self.text))
            return first, second
        text = _read(Path(self.text).expanduser())
        cut = round((1 - HELD_OUT) * len(text))
        return text[:cut], text[cut:]

    def _stored(self, text: str, count: int | None, seed: int) -> Path:
        """A folder with the tokens and activations of up to `count` random contexts of a text."""
        model = self._model()
        files = sorted(Path(model).iterdir()) if Path(model).is_dir() else []
        stamps = [[x.name, x.stat().st_size, x.stat().st_mtime_ns] for x in files]
        terms = [FORMAT_VERSION, model, stamps, self.layer, self.context, count, seed, text]
        name = hashlib.sha256(json.dumps(terms).encode()).hexdigest()[:20]
        folder = platformdirs.user_cache_path("dlbench") / "activations" / name
        _make_once(folder, lambda scratch: self._compute(text, count, seed, scratch))
        return folder

    def _compute(self, text: str, count: int | None, seed: int, folder: Path) -> None:
        from rich.console import Console

        layer = layer_of(self._model(), self.layer)
        tokens = np.random.default_rng(seed).permutation(layer.contexts(text, self.context))[:count]
        if not len(tokens):
            raise InputError(f"{self.text} is too short to hold out {self.context} tokens.")
        shape = tokens[:, 1:].size, layer.activations(tokens[:1]).shape[1]
        if (needed := 4 * shape[0] * shape[1]) > shutil.disk_usage(folder).free:
            raise InputError(f"{folder.parent} lacks {needed / 1e9:.1f} GB; lower n_train.")
        Console(stderr=True).out(f"Computing {shape[0]:,} activations, once, into {folder.parent}.")
        with (folder / "rows.npy").open("wb") as file:
            header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for part in batches(tokens):
                file.write(layer.activations(tokens[part]).tobytes())
        np.save(folder / "tokens.npy", tokens)
        if layer.predicts:
            (folder / "predicts").touch()


def _make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` make the folder, unless it exists. It appears whole or not at all."""
    if folder.exists():
        return
    scratch = folder.with_suffix(".partial")
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        scratch.mkdir(exist_ok=True)
        try:
            fill(scratch)
            scratch.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The text {path} cannot be read: {error.strerror}.") from None


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Activations]

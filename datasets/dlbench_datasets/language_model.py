"""One layer of a Hugging Face model: reading its activations, and putting others in their place."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

import dlbench
from dlbench import Array, InputError

TOKENS_AT_ONCE = 1024


class _Captured(Exception):
    """Ends a forward pass at the layer, since the later ones are not needed."""


@dataclass(frozen=True)
class Layer:
    """The residual stream of a model after `number` of its blocks."""

    model: str
    number: int

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        """Gives `transformers`, and turns its failures to load the model into plain errors."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield transformers
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the hub, its client and each kind of model have their own
            cause = " ".join(str(error).split("\n")[0].split())
            raise dlbench.Unavailable(
                f"The model {self.model!r} cannot be loaded. Check its name and the network, or "
                f"give a folder that holds it with safetensors weights. The cause: {cause}"
            ) from None

    @cached_property
    def _config(self) -> Any:
        with self._loading() as transformers:
            config = transformers.AutoConfig.from_pretrained(self.model, trust_remote_code=False)
            count = config.get_text_config().num_hidden_layers
        if self.number > count:
            raise InputError(
                f"{self.model} has layers 1 to {count}, so it has no layer {self.number}."
            )
        return config

    @property
    def predicts(self) -> bool:
        """Whether the model predicts each next token, and so has a loss."""
        names = self._config.architectures or []
        return any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in names)

    def contexts(self, text: str, length: int) -> Array:
        """The text's tokens, cut into rows of this length."""
        most = getattr(self._config, "max_position_embeddings", length)
        if length > most:
            raise InputError(f"{self.model} reads at most {most} tokens, but context is {length}.")
        with self._loading() as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.model, trust_remote_code=False
            )
        tokens = np.array(tokenizer(text, add_special_tokens=False)["input_ids"], np.int64)
        return tokens[: len(tokens) // length * length].reshape(-1, length)

    @cached_property
    def _network(self) -> Any:
        predicts = self.predicts
        with self._loading() as transformers:
            kind = transformers.AutoModelForCausalLM if predicts else transformers.AutoModel
            safely = {"use_safetensors": True, "trust_remote_code": False}
            network = kind.from_pretrained(self.model, dtype="float32", **safely)
        return network.get_encoder() if self._config.is_encoder_decoder else network

    def _run(self, tokens: Array, hook: Any) -> Any:
        """The model's output, with `hook` given each output of the layer, to return a new one."""
        import torch

        count = self._config.get_text_config().num_hidden_layers
        stacks = [x for x in self._network.modules() if isinstance(x, torch.nn.ModuleList)]
        if not (blocks := next((x for x in stacks if len(x) == count), None)):
            raise InputError(
                f"{self.model} has no list of its {count} blocks to take a layer from."
            )

        def on_output(block: Any, inputs: Any, output: Any) -> Any:
            return (hook(output[0]), *output[1:]) if isinstance(output, tuple) else hook(output)

        with torch.inference_mode(), blocks[self.number - 1].register_forward_hook(on_output):
            return self._network(input_ids=torch.tensor(tokens))

    def activations(self, tokens: Array) -> Array:
        """A row for each token of these contexts, except for the first of each."""

        def capture(states: Any) -> None:
            found.append(states[:, 1:].flatten(0, 1).numpy())
            raise _Captured

        found: list[Array] = []
        with suppress(_Captured):
            self._run(tokens, capture)
        return found[0]

    def loss(self, tokens: Array, true: Array, replacement: Array) -> float:
        """The summed cross-entropy of the tokens that `replacement` predicts in place of `true`."""
        import torch

        def substitute(states: Any) -> Any:
            own = states[:, 1:]
            if np.linalg.norm(own.flatten(0, 1).numpy() - true) > 0.01 * np.linalg.norm(true):
                raise InputError(
                    f"{self.model} no longer gives the activations that were stored. Delete the "
                    "folder `activations` in dlbench's cache."
                )
            new = torch.tensor(replacement, dtype=states.dtype).reshape(own.shape)
            return torch.cat([states[:, :1], new], dim=1)

        logits = self._run(tokens, substitute).logits[:, 1:-1].flatten(0, 1)
        targets = torch.tensor(tokens[:, 2:]).flatten()
        return float(torch.nn.functional.cross_entropy(logits, targets, reduction="sum"))


@lru_cache(maxsize=1)
def layer_of(model: str, number: int) -> Layer:
    """The layer, whose model a process loads only once."""
    return Layer(model, number)


def batches(contexts: Array) -> list[slice]:
    step = max(TOKENS_AT_ONCE // contexts.shape[1], 1)
    return [slice(start, start + step) for start in range(0, len(contexts), step)]


_losses: dict[tuple[str, str], float] = {}
"""Every case of a seed asks for the losses with the true signals and with zeros."""


@dataclass(frozen=True, eq=False)
class NextTokenLoss(dlbench.Downstream):
    """The mean cross-entropy on some contexts, whose activations at a layer are `true`."""

    model: str
    layer: int
    tokens: Array
    true: Array

    def digest(self) -> str:
        return f"{self.model} {self.layer} {hashlib.sha256(self.tokens.tobytes()).hexdigest()}"

    def loss(self, signals: Array | None) -> float:
        given = np.asarray(self.true if signals is None else signals, np.float32)
        key = self.digest(), hashlib.sha256(given.tobytes()).hexdigest()
        if key not in _losses:
            layer, (count, length), total = layer_of(self.model, self.layer), self.tokens.shape, 0.0
            for part in batches(self.tokens):
                rows = slice(part.start * (length - 1), part.stop * (length - 1))
                total += layer.loss(self.tokens[part], self.true[rows], given[rows])
            _losses[key] = total / (count * (length - 2))
        return _losses[key]

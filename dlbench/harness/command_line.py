"""The command that makes a run again, for its provenance. It holds no folder and no address."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dlbench.core import parameters

from .grids import listed

FLAGS = {
    "algorithms": "algorithm",
    "plugins": "plugin",
    "tasks": "task",
    "datasets": "dataset",
    "ignore_columns": "ignore-column",
    "settings": "set",
}
"""The options whose names differ from those of the arguments of `dlbench.run`."""
UNTOLD = {"suite", "out", "scheduler", "fresh", "progress", "notify"}
DEFAULTS = {"keep_columns": False, "device": "auto", "jobs": 1, "channel_axis": "auto"}
"""The defaults that are neither None nor empty."""


def command_line(arguments: Mapping[str, Any]) -> str:
    """The command for these arguments of `dlbench.run`, whose `seeds` are a list or None."""
    suite, options = arguments["suite"], dict(arguments)
    if isinstance(suite, type):
        suite, options["plugins"] = "all", [suite, *listed(options["plugins"])]
    if seeds := options["seeds"]:
        are_first = list(seeds) == list(range(len(seeds)))
        options["seeds"] = len(seeds) if are_first else "".join(f"{seed}," for seed in seeds)
    if options["channel_axis"] is None:
        options["channel_axis"] = "none"
    words = ["dlbench", "run", Path(suite).name]
    for name, value in options.items():
        if name not in UNTOLD and (name not in DEFAULTS or value != DEFAULTS[name]):
            words += _words(name, value)
    return shlex.join(words)


def _words(name: str, value: Any) -> Iterator[str]:
    flag = FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, bool):
        yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, Mapping):
        for key, values in value.items():
            yield from (f"--{flag}", f"{key}={','.join(map(_text, listed(values)))}")
    elif value is not None:
        for text in map(_text, listed(value)):
            is_path = name in ("plugins", "data", "labels")
            yield from (f"--{flag}", Path(text).name or text if is_path else text)


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    plain = parameters.plain({"": value})[""]
    return str(plain).lower() if isinstance(plain, bool) else str(plain)

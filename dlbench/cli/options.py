"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dlbench.core.patterns import PATCH


def assignments(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, _equals, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise click.BadParameter(f"{text!r} should look like n_atoms=128.")
        found[name] = f"{found[name]},{value}" if name in found else value
    return found


def _together(*options: Any) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _channel_axis(_: click.Context, __: click.Parameter, text: str) -> int | str | None:
    if not re.fullmatch(r"auto|none|-?[0-3]", text.lower()):
        raise click.BadParameter(f"{text!r} should be an axis, such as -1 or 0, or none.")
    return {"auto": "auto", "none": None}[text.lower()] if text.isalpha() else int(text)


def _patch(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(PATCH, text.lower()):
        raise click.BadParameter(f"{text!r} should look like 64, 8x8 or 4x4x4.")
    return text and text.lower()


def sides_of(patch: str | None) -> tuple[int, ...]:
    return tuple(map(int, patch.split("x"))) if patch else ()


array = _together(
    click.option("--variable", metavar="NAME", help="The array to read from a .npz or .mat file."),
    click.option(
        "--channel-axis",
        default="auto",
        callback=_channel_axis,
        metavar="N|none",
        help="The file is one recording, image or volume, with channels or bands along this axis.",
    ),
)
patch = click.option(
    "--patch",
    callback=_patch,
    metavar="SIDES",
    help="The sides of a patch.  [default: 64 in a recording, 8x8 in an image, 4x4x4 in a volume]",
)
reading = _together(
    array,
    patch,
    click.option(
        "--signals-in",
        type=click.Choice(["rows", "columns"]),
        help="Needed only where the file leaves it unclear.",
    ),
)
table = _together(
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether a CSV file's first row of numbers names its columns.",
    ),
    click.option(
        "--ignore-column",
        "ignore_columns",
        multiple=True,
        metavar="NAME",
        help="A CSV column to leave out, by name or by place from 1. Repeatable.",
    ),
    click.option(
        "--keep-columns",
        is_flag=True,
        help="The other CSV columns are features, even those that look like labels.",
    ),
)
rank_by = click.option(
    "--rank-by",
    metavar="MEASURE",
    help="A measure or metric that decides who wins, in the tasks that have it.",
)
against = click.option(
    "--against",
    metavar="ALGORITHM",
    help="Test every other algorithm against this one, with paired differences and p-values.",
)
plugins = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="FILE.py",
    help="Add the plugins in a file. Repeatable.",
)
parameters = _together(
    click.option(
        "--set",
        "settings",
        multiple=True,
        callback=assignments,
        metavar="NAME=VALUE",
        help="A parameter of the algorithm; `dlbench list` shows them.",
    ),
    click.option("--seed", type=click.IntRange(0), default=0, show_default=True),
    click.option("--threads", type=int, help="[default: all cores]"),
)
one_algorithm = _together(
    parameters,
    click.option(
        "--device",
        type=click.Choice(["auto", "cpu", "gpu"]),
        default="auto",
        help="auto, the default, is the CPU.",
    ),
)


def notify(message: str) -> None:
    click.echo(message, err=True)


def same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def array_options(given: dict[str, Any]) -> dict[str, Any]:
    """Take those of `array` and `table` out of a command's options, for `array_files.read`."""
    names = {"channel_axis": "axis", "ignore_columns": "ignore", "keep_columns": "keep"}
    return {names.get(name, name): given.pop(name) for name in (*names, "variable", "header")}

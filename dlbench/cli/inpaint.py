from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dlbench.core.errors import InputError

from . import options

if TYPE_CHECKING:
    from dlbench.kernels.arrays import Array

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _white_pixels(path: Path) -> Array:
    """Where a black and white picture is white. The edges that a brush leaves grey count too."""
    from dlbench.data import image_files

    page, *others = image_files.read(path)
    if others:
        raise InputError(f"{path} has several pages, and a mask must have one.")
    grey = page.grey()
    return grey > (grey.min() + grey.max()) / 2 if grey.min() < grey.max() else grey > 0


def _other_than(bands: Array, value: float | None) -> Array:
    """Where a pixel does not have this value. One NaN among its bands is enough to lose it."""
    import numpy as np

    assert value is not None
    lost = np.isnan(bands).any(axis=2) if np.isnan(value) else (bands == value).all(axis=2)
    return ~np.asarray(lost)


@click.command()
@click.argument("source", metavar="IN", type=FILE)
@click.argument("target", metavar="OUT", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--missing", type=FILE, help="A picture that is white where IN is missing.")
@click.option("--known", type=FILE, help="A picture that is white where IN is known.")
@click.option(
    "--value", type=float, help="Pixels with this value, or nan, in every colour are missing."
)
@click.option("--algorithm", metavar="NAME", help="A denoiser.  [default: grouped]")
@options.parameters
def inpaint(
    source: Path,
    target: Path,
    missing: Path | None,
    known: Path | None,
    value: float | None,
    algorithm: str | None,
    settings: dict[str, Any],
    **common: Any,
) -> None:
    """Fill in the missing pixels of the image IN, and write the result to OUT."""
    from dlbench.api import inpainting
    from dlbench.data import image_files, image_writer

    from . import terminal

    if sum(option is not None for option in (missing, known, value)) != 1:
        raise click.UsageError(
            "Say which pixels are missing, by one of --missing, --known and --value."
        )
    mask = missing or known
    if any(options.same_file(path, target) for path in (source, mask) if path):
        raise InputError(f"{target} is an input, and inputs are never overwritten.")
    pages, filled = image_files.read(source, finite=False), 0
    image_writer.check_writable(pages, target)
    white = _white_pixels(mask) if mask else None
    with terminal.progress_bar() as bar:
        line = bar.add_task("steps", total=None)
        for number, page in enumerate(pages):
            bands = page.pixels[..., page.not_alpha]
            if white is not None and white.shape != bands.shape[:2]:
                raise InputError(
                    f"{mask} has shape {white.shape}, but {source} has {bands.shape[:2]}."
                )
            seen = _other_than(bands, value) if white is None else white if known else ~white
            # Alpha is filled too, since an eraser leaves its holes transparent.
            for group in (page.not_alpha, [not colour for colour in page.not_alpha]):
                if any(group):
                    given: dict[str, Any] = (
                        settings | common | {"progress": lambda: bar.advance(line)}
                    )
                    whole = inpainting.inpaint(page.pixels[..., group], seen, algorithm, **given)
                    pages[number] = pages[number].with_colours(whole, group)
            filled += int((~seen).sum())
    image_writer.write(pages, target)
    click.echo(f"{target}: {filled:,} pixels were filled in")

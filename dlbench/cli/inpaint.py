from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dlbench.core.errors import InputError

from . import options

if TYPE_CHECKING:
    from collections.abc import Callable

    from dlbench.data.array_files import ArrayFile
    from dlbench.kernels.arrays import Array

    Fill = Callable[[Array, Array], Array]
    """Inpaints an array with its channels last, given where it is known."""

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _white_pixels(path: Path) -> Array:
    """Where a mask is true, or its pages are white. A brush's grey edges count too."""
    import numpy as np

    from dlbench.core import masks
    from dlbench.data import image_files, signal_files

    if path.suffix.lower() in signal_files.SUFFIXES:
        return masks.booleans(
            signal_files.load(path, None, keep=True, header=False).array, str(path)
        )
    pages = [page.grey() for page in image_files.read(path)]
    if len({page.shape for page in pages}) > 1:
        raise InputError(f"The pages of {path} differ in size.")
    grey = np.stack(pages) if pages[1:] else pages[0]
    return grey > (grey.min() + grey.max()) / 2 if grey.min() < grey.max() else grey > 0


def _other_than(bands: Array, value: float | None) -> Array:
    """Where a pixel does not have this value. One NaN among its bands is enough to lose it."""
    import numpy as np

    assert value is not None
    lost = np.isnan(bands).any(axis=-1) if np.isnan(value) else (bands == value).all(axis=-1)
    return ~np.asarray(lost)


def _fill_pages(
    source: Path, target: Path, seen: Array | None, value: float | None, fill: Fill
) -> str:
    from dlbench.data import image_files, image_writer

    pages, filled = image_files.read(source, finite=False), 0
    image_writer.check_writable(pages, target)
    if hint := image_files.stack_hint(source, pages):
        options.notify(hint)
    for number, page in enumerate(pages):
        bands = page.pixels[..., page.not_alpha]
        if seen is not None and seen.shape != bands.shape[:2]:
            raise InputError(
                f"The mask has shape {seen.shape}, but {source} has {bands.shape[:2]}."
            )
        known = _other_than(bands, value) if seen is None else seen
        # Alpha is filled too, since an eraser leaves its holes transparent.
        for group in (page.not_alpha, [not colour for colour in page.not_alpha]):
            if any(group):
                whole = fill(page.pixels[..., group], known)
                pages[number] = pages[number].with_colours(whole, group)
        filled += int((~known).sum())
    image_writer.write(pages, target)
    return f"{filled:,} pixels"


def _fill_array(
    file: ArrayFile, target: Path, seen: Array | None, value: float | None, fill: Fill
) -> str:
    import numpy as np

    from dlbench.data import channels

    file.check_target(target)
    values, axis, bands = file.values, file.channel_axis, file.bands
    if seen is None:
        assert value is not None
        known = ~np.isnan(bands) if np.isnan(value) else _other_than(bands, value)[..., None]
    elif seen.squeeze().shape == values.squeeze().shape:
        known = channels.last(seen.reshape(values.shape), axis)
    elif seen.squeeze().shape == bands[..., 0].squeeze().shape:
        known = seen.reshape(*bands.shape[:-1], 1)
    else:
        raise InputError(f"The mask has shape {seen.shape}, but the array has {values.shape}.")
    known = np.broadcast_to(known, bands.shape)
    whole = fill(bands.astype(np.result_type(bands, np.float32), copy=False), known)
    np.copyto(bands, file.cast(whole), "unsafe", ~known)
    file.write(target)
    return f"{known.size - np.count_nonzero(known):,} values of {file.description}"


@click.command()
@click.argument("source", metavar="IN", type=FILE)
@click.argument("target", metavar="OUT", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--missing", type=FILE, help="A picture or array: white or 1 where IN is missing.")
@click.option("--known", type=FILE, help="A picture or array: white or 1 where IN is known.")
@click.option(
    "--value", type=float, help="Pixels with this value, or nan, in every colour are missing."
)
@click.option("--algorithm", metavar="NAME", help="A denoiser.  [default: grouped]")
@options.array
@options.table
@options.parameters
def inpaint(
    source: Path,
    target: Path,
    missing: Path | None,
    known: Path | None,
    value: float | None,
    algorithm: str | None,
    settings: dict[str, Any],
    **others: Any,
) -> None:
    """Fill in what is missing of IN, an image, recording, volume or cube, and write it to OUT."""
    from dlbench.api import inpainting
    from dlbench.data import array_files

    from . import terminal

    if sum(option is not None for option in (missing, known, value)) != 1:
        raise click.UsageError(
            "Say which pixels are missing, by one of --missing, --known and --value."
        )
    mask, reading = missing or known, options.array_options(others)
    if any(options.same_file(path, target) for path in (source, mask) if path):
        raise InputError(f"{target} is an input, and inputs are never overwritten.")
    seen = _white_pixels(mask) == (known is not None) if mask else None
    is_array = source.suffix.lower() in array_files.SUFFIXES
    with terminal.progress_bar() as bar:
        line = bar.add_task("steps", total=None)

        def fill(array: Array, where: Array) -> Array:
            given: dict[str, Any] = settings | others | {"progress": lambda: bar.advance(line)}
            return inpainting.inpaint(array, where, algorithm, channel_axis=-1, **given)

        if is_array or array_files.is_stack(source, reading["axis"], 0):
            file = array_files.read(source, gaps=True, **reading).in_memory()
            filled = _fill_array(file, target, seen, value, fill)
        else:
            filled = _fill_pages(source, target, seen, value, fill)
    click.echo(f"{target}: {filled} were filled in")

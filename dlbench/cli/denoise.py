from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dlbench.core.errors import InputError

from . import options


def _pairs(source: Path, target: Path) -> list[tuple[Path, Path]]:
    from dlbench.data import image_files

    if not source.is_dir():
        pairs = [(source, target / source.name if target.is_dir() else target)]
    elif target.is_file():
        raise InputError(f"{source} is a folder, so {target} must be one too.")
    elif target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} must lie outside {source}, or it could overwrite its images.")
    else:
        pairs = [(file, target / file.relative_to(source)) for file in image_files.files_in(source)]
    inputs = {(status.st_dev, status.st_ino) for status in (file.stat() for file, _ in pairs)}
    for _, out in pairs:
        if out.exists() and (out.stat().st_dev, out.stat().st_ino) in inputs:
            raise InputError(f"{out} is an input, and inputs are never overwritten.")
    return pairs


def _denoise_file(source: Path, target: Path, sigma: float | None, choices: dict[str, Any]) -> str:
    import numpy as np

    from dlbench.api import denoising
    from dlbench.data import image_files, image_writer

    pages, levels = image_files.read(source), []
    image_writer.check_writable(pages, target)
    for number, page in enumerate(pages):
        # float32 holds 16-bit pixels exactly, in half the memory.
        bands = page.pixels[..., page.not_alpha].astype(np.result_type(page.pixels, np.float32))
        try:
            levels.append(denoising.estimate_sigma(bands) if sigma is None else sigma)
            pages[number] = page.with_colours(denoising.denoise(bands, sigma, **choices))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    image_writer.write(pages, target)
    summary = f"{target}: sigma {np.mean(levels):.3g}"
    if sigma is None and not any(levels):
        return (
            f"{target}: no white noise could be told from the picture; give --sigma to denoise it"
        )
    return f"{summary} (estimated)" if sigma is None else summary


@click.command()
@click.argument("source", metavar="IN", type=click.Path(exists=True, path_type=Path))
@click.argument("target", metavar="OUT", type=click.Path(path_type=Path))
@click.option(
    "--sigma",
    type=click.FloatRange(0),
    help="The noise's deviation, in the file's units, such as 0-255.  [default: estimated]",
)
@click.option(
    "--algorithm",
    metavar="NAME",
    help="A denoiser or a learner.  [default: grouped; elad-aharon is faster]",
)
@click.option(
    "--dictionary", type=click.Path(path_type=Path), help="A file that `dlbench learn` wrote."
)
@options.one_algorithm
def denoise(
    source: Path,
    target: Path,
    sigma: float | None,
    algorithm: str | None,
    dictionary: Path | None,
    settings: dict[str, str],
    **common: Any,
) -> None:
    """Denoise the image, or the folder of images, IN, and write the result to OUT."""
    from dlbench.api import denoising
    from dlbench.api.loading import load_dictionary

    from . import terminal

    loaded = dictionary and load_dictionary(dictionary)
    denoising.method_for(algorithm, loaded, settings)  # a mistake here fails before any work
    choices = {"algorithm": algorithm, "dictionary": loaded, **settings, **common}
    pairs, failures = _pairs(source, target), 0
    with terminal.progress_bar() as bar:
        for file, out in bar.track(pairs, description="images"):
            try:
                bar.console.print(_denoise_file(file, out, sigma, choices), soft_wrap=True)
            except (InputError, OSError) as error:
                failures += 1
                bar.console.print(f"Error: {error}", soft_wrap=True)
    if failures:
        raise SystemExit(1)

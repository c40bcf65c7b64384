from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dlbench.core.errors import InputError

from . import options

if TYPE_CHECKING:
    from dlbench.api.denoising import Job
    from dlbench.kernels.arrays import Array

NO_NOISE = "no white noise could be told from the picture; give --sigma to denoise it"


def _pairs(source: Path, target: Path) -> list[tuple[Path, Path]]:
    from dlbench.data import array_files, image_files

    if not source.is_dir():
        pairs = [(source, target / source.name if target.is_dir() else target)]
    elif target.is_file():
        raise InputError(f"{source} is a folder, so {target} must be one too.")
    elif target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} must lie outside {source}, or it could overwrite its files.")
    else:
        files = image_files.files_in(source, (*image_files.SUFFIXES, array_files.WAV))
        pairs = [(file, target / file.relative_to(source)) for file in files]
    inputs = {(status.st_dev, status.st_ino) for status in (file.stat() for file, _ in pairs)}
    for _, out in pairs:
        if out.exists() and (out.stat().st_dev, out.stat().st_ino) in inputs:
            raise InputError(f"{out} is an input, and inputs are never overwritten.")
    return pairs


def _as_part(job: Job, number: int, count: int) -> Job:
    """The job for one of several equal parts, which reports its progress as that of the whole."""
    return replace(job, progress=lambda share: job.progress((number + share) / count))


def _denoise_file(source: Path, target: Path, job: Job, reading: dict[str, Any]) -> str:
    """Denoise one file, and return what to say of it."""
    from dlbench.data import array_files

    is_array = source.suffix.lower() in array_files.SUFFIXES
    if is_array or array_files.is_stack(source, reading["axis"], len(job.patch_shape)):
        file = array_files.read(source, patch_sides=len(job.patch_shape), **reading).in_memory()
        file.check_target(target)
        levels, notes = [_in_place(source, file.bands, job, file.cast)], ""
        file.write(target)
        what = f"{file.description}, "
    else:
        (levels, notes), what = _denoise_pages(source, target, job), ""
    summary = f"{what}sigma {sum(levels) / len(levels):.3g}"
    if job.sigma is None:
        summary = f"{summary} (estimated)" if any(levels) else NO_NOISE
    return f"{notes}\n{target}: {summary}".lstrip("\n")


def _denoise_pages(source: Path, target: Path, job: Job) -> tuple[list[float], str]:
    import numpy as np

    from dlbench.data import image_files, image_writer

    pages, levels = image_files.read(source), []
    image_writer.check_writable(pages, target)
    for number, page in enumerate(pages):
        bands = page.pixels[..., page.not_alpha].astype(np.result_type(page.pixels, np.float32))
        own = _as_part(job, number, len(pages))
        levels.append(_in_place(source, bands, own, np.asarray))
        pages[number] = page.with_colours(bands)
    image_writer.write(pages, target)
    return levels, image_files.stack_hint(source, pages)


def _in_place(source: Path, bands: Array, job: Job, cast: Callable[[Array], Array]) -> float:
    """Denoise an array with its channels last, and return the level of its noise."""
    import numpy as np

    from dlbench.api import denoising

    try:
        level = denoising.estimate_sigma(bands, -1) if job.sigma is None else job.sigma
        # float32 holds 16-bit values exactly, in half the memory.
        job.run(bands, bands, np.result_type(bands, np.float32), cast)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return level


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
@options.array
@options.patch
@options.table
@options.one_algorithm
def denoise(
    source: Path,
    target: Path,
    sigma: float | None,
    algorithm: str | None,
    dictionary: Path | None,
    patch: str | None,
    settings: dict[str, str],
    seed: int,
    threads: int | None,
    device: str,
    **others: Any,
) -> None:
    """Denoise IN, and write the result to OUT.

    IN is an image, a recording, a volume or a cube, or a folder of images and .wav files.
    """
    from dlbench.api import arguments, denoising
    from dlbench.api.loading import load_dictionary
    from dlbench.core import devices

    from . import terminal

    shape, reading = options.sides_of(patch), options.array_options(others)
    loaded = dictionary and load_dictionary(dictionary)
    method = denoising.method_for(algorithm, loaded, settings, math.prod(shape or [64]))
    devices.check_device(device, devices.gpu_problem)
    job = denoising.Job(method, sigma, shape, seed, "gpu" if device == "gpu" else "cpu")
    pairs, failures = _pairs(source, target), 0
    with terminal.progress_bar(counts=False) as bar, arguments.all_threads(threads):
        line = bar.add_task("", total=1)
        job = replace(job, progress=lambda share: bar.update(line, completed=share))
        for done, (file, out) in enumerate(pairs):
            bar.update(line, description=file.name)
            own = _as_part(job, done, len(pairs))
            try:
                bar.console.print(_denoise_file(file, out, own, reading), soft_wrap=True)
            except (InputError, OSError) as error:
                failures += 1
                bar.console.print(f"Error: {error}", soft_wrap=True)
    if failures:
        raise SystemExit(1)

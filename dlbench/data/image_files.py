"""Reading image files, in their own units and with all that a denoised copy must keep."""

from __future__ import annotations

import logging.handlers
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dlbench.core.errors import InputError
from dlbench.core.validation import MAX_PIXELS, real_array
from dlbench.kernels.arrays import Array

from .folders import files_under

TIFF, JPEG, PNM = (".tif", ".tiff"), (".jpg", ".jpeg"), (".pgm", ".ppm", ".pnm")
SUFFIXES = (".png", *JPEG, ".bmp", ".gif", ".webp", ".pbm", *PNM, *TIFF)
CHANNELS = {"grey": 1, "rgb": 3, "cmyk": 4}
SPACES = {"MINISBLACK": "grey", "RGB": "rgb", "SEPARATED": "cmyk"}
BAND, PREMULTIPLIED_ALPHA, ALPHA = range(3)
"""The kinds of band that can follow the colours, numbered as in TIFF's ExtraSamples tag."""
ORIENTATION = ExifTags.Base.Orientation
# libpng remarks on harmless flaws, such as a common sRGB profile.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Page:
    """One image of a file, which may hold several, with the metadata needed to write it again."""

    pixels: Array
    """(height, width, bands), upright: the colours, and then one band for each of `extras`."""
    space: str
    extras: tuple[int, ...] = ()
    white: int | None = None
    """The largest value, where the file allows less than the type does: 4095 for 12 bits."""
    info: dict[Any, Any] = field(default_factory=dict)
    """Metadata under Pillow's names, such as "dpi" and "icc_profile"."""
    tags: dict[str, Any] = field(default_factory=dict)
    """What only a TIFF file can hold, as arguments for tifffile's writer."""

    @property
    def not_alpha(self) -> list[bool]:
        return [True] * CHANNELS[self.space] + [extra == BAND for extra in self.extras]

    def with_colours(self, colours: Array, bands: list[bool] | None = None) -> Page:
        """The page with these values, rounded and clipped, in `bands` or else in all but alpha."""
        if self.pixels.dtype.kind in "iu":
            limits = np.iinfo(self.pixels.dtype)
            colours = np.rint(colours).clip(limits.min, self.white or limits.max)
        pixels = self.pixels.copy()
        pixels[..., bands or self.not_alpha] = colours
        return replace(self, pixels=pixels)

    def grey(self) -> Array:
        """Return the luma, from 0 for black to 1 for white.

        Floats that exceed 1 are divided by their largest magnitude.
        """
        colours = self.pixels[..., : CHANNELS[self.space]]
        floating = colours.dtype.kind == "f"
        white = max(float(abs(colours).max()), 1) if floating else np.iinfo(colours.dtype).max
        colours = colours / np.float32(self.white or white)
        if self.space == "cmyk":
            colours = (1 - colours[..., :3]) * (1 - colours[..., 3:])
        return colours @ np.array([1] if self.space == "grey" else [0.299, 0.587, 0.114], "f4")


def files_in(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """As `files_under`, for a folder that must hold some."""
    if not (found := files_under(folder, suffixes)):
        raise InputError(f"{folder} holds no image file ({', '.join(suffixes)}).")
    return found


def read(path: Path, finite: bool = True) -> list[Page]:
    """Return every page of an image file, or raise `InputError` if it cannot be read.

    Unless `finite` is false, NaN and infinity are refused.
    """
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            pages = _read_tiff(path) if file.read(2) in (b"II", b"MM") else list(_read_other(path))
        for page in pages:
            real_array(page.pixels, "pixel", values=finite)
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image that can be read, despite its name.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more pixels than the limit of {MAX_PIXELS:,}.") from None
    except (InputError, FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"{path} is truncated or damaged: {error}") from None
    return pages


def stack_hint(path: Path, pages: list[Page]) -> str:
    """How to take the pages of a TIFF file as one array. Empty if it has one page."""
    if len(pages) < 2 or path.suffix.lower() not in TIFF:
        return ""
    return (
        f"The {len(pages)} pages of {path} are taken as separate images. Pass --channel-axis none "
        "if they are a volume, or --channel-axis 0 if they are bands."
    )


def _check_size(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"it has {pixels:,} pixels, and the limit is {MAX_PIXELS:,}.")


def _upright(pixels: Array, orientation: int) -> Array:
    """Undo an EXIF orientation."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def _read_other(path: Path) -> Iterator[Page]:
    """Yield the pages of a file in any format but TIFF."""
    with Image.open(path, formats=["PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM"]) as image:
        # The further frames of a camera's MPO file are previews, and not pages.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        _check_size(image.width * image.height * count)
        layout: Any = image.tile[0].args if image.tile else ""
        if count > 1 and ";16" in str(layout):
            raise InputError("a 16-bit animation cannot be read; save it as TIFF.")
        rescaled = image.format == "PPM" and isinstance(layout, tuple) and image.mode != "F"
        white = layout[1] if rescaled else None
        for number in range(count):
            image.seek(number)
            if white:
                pixels = _pnm_values(path, image, white)
            elif image.format == "PNG" and count == 1:  # Pillow drops bits and transparent greys
                pixels = imagecodecs.png_decode(path.read_bytes())
            elif image.mode in ("1", "P") or image.has_transparency_data:
                pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
            else:
                pixels = np.asarray(image, np.uint16 if image.mode == "I" else None)
            pixels = np.atleast_3d(pixels)
            if image.mode in ("1", "P") and pixels.shape[2] > 2:
                pixels = _grey_if_equal(pixels)
            space = "cmyk" if image.mode == "CMYK" else "rgb" if pixels.shape[2] > 2 else "grey"
            extras = (ALPHA,) * (pixels.shape[2] - CHANNELS[space])
            orientation, info = image.getexif().get(ORIENTATION, 1), dict(image.info)
            if orientation != 1:
                pixels, info = _upright(pixels, orientation), ImageOps.exif_transpose(image).info
            yield Page(pixels, space, extras, None if white in (255, 65535) else white, info)


def _pnm_values(path: Path, image: Any, white: int) -> Array:
    """Read a PNM file's pixels as stored. Pillow would rescale them, and cut colour to 8 bits."""
    data, dtype = path.read_bytes()[image.tile[0].offset :], np.min_scalar_type(white)
    shape = image.height, image.width, len(image.getbands())
    if image.tile[0].codec_name == "ppm_plain":
        return np.array(re.sub(rb"#.*", b"", data).split(), dtype).reshape(shape)
    return np.ndarray(shape, dtype.newbyteorder(">"), data).astype(dtype)


def _grey_if_equal(pixels: Array) -> Array:
    """Reduce the three colour bands to one if every pixel is grey. Any alpha is kept."""
    return pixels[..., 2:] if (pixels[..., :1] == pixels[..., 1:3]).all() else pixels


def _read_tiff(path: Path) -> list[Page]:
    # tifffile only logs that a page is lost, and goes on.
    log, logger = logging.handlers.BufferingHandler(1000), logging.getLogger("tifffile")
    logger.addHandler(log)
    try:
        with tifffile.TiffFile(path, is_ome=False) as file:
            stored = [page.aspage() for page in file.pages if not page.aspage().is_reduced]
            # A truncated series stores all its frames behind one page.
            stacks = {x.keyframe.offset: x for x in file.series if x.is_truncated}
            if sum('"truncated": true' in page.description for page in stored) > len(stacks):
                raise InputError("it holds several truncated stacks; save each in its own file.")
            parts = [(page, stacks.get(page.offset, page)) for page in stored]
            _check_size(sum(data.size // min(page.samplesperpixel, 4) for page, data in parts))
            pages = [x for page, data in parts for x in _tiff_pages(page, data.asarray(), file)]
    finally:
        logger.removeHandler(log)
    lost = [record.getMessage() for record in log.buffer if record.levelno >= logging.ERROR]
    if lost or not pages:
        raise ValueError(lost[0] if lost else "it has no page")
    return pages


def _tiff_pages(page: Any, data: Array, file: Any) -> Iterator[Page]:
    """Yield a `Page` for each frame in `data`, the pixels of the TIFF page `page`."""
    kind, bits, white = page.photometric.name, page.bitspersample, None
    frames = np.moveaxis(data.reshape(-1, *page.shaped), 1, -1)  # planar bands go last
    frames = frames.reshape(-1, page.imagelength, page.imagewidth, page.samplesperpixel)
    if frames.dtype == bool:
        frames = frames * np.uint8(255)
    elif frames.dtype.kind == "u" and isinstance(bits, int) and bits < 8 * frames.itemsize:
        white = 2**bits - 1
    if kind == "PALETTE" and file.is_imagej:  # the values are intensities, shown through a LUT
        kind = "MINISBLACK"
    elif kind == "PALETTE":
        # TIFF's palettes run to 65535, but some programs write them to 255.
        palette = page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T
        colours, white = _grey_if_equal(palette)[frames[..., 0] & (2**bits - 1)], None
        frames = np.concatenate([colours, frames[..., 1:]], axis=-1).astype(np.uint8)
        kind = "RGB" if colours.shape[-1] == 3 else "MINISBLACK"
    elif kind == "MINISWHITE" and frames.dtype.kind == "u":
        frames[..., 0], kind = (white or np.iinfo(frames.dtype).max) - frames[..., 0], "MINISBLACK"
    elif kind == "YCBCR" and page.compression.name == "JPEG":
        kind = "RGB"  # the decoder has converted it
    if kind not in SPACES or frames.shape[-1] < CHANNELS[SPACES[kind]]:
        raise InputError(f"its colour space, {kind}, is not supported; save it as grey or RGB.")
    extras = page.extrasamples or (BAND,) * (frames.shape[-1] - CHANNELS[SPACES[kind]])
    info = {"icc_profile": page.iccprofile}
    tags = _imagej_tags(page, file) if file.is_imagej else {}
    if page.resolution != (1, 1) and page.resolutionunit == 1:
        tags |= {"resolution": page.resolution, "resolutionunit": 1}
    elif page.resolution != (1, 1):
        info["dpi"] = page.get_resolution("inch")
    for frame in frames:
        upright = _upright(frame, page.tags.valueof(ORIENTATION, 1))
        yield Page(upright, SPACES[kind], extras, white, info, tags)


def _imagej_tags(page: Any, file: Any) -> dict[str, Any]:
    """What ImageJ needs to find the same axes, units and lookup tables again."""
    extra = list(tifffile.imagej_metadata_tag(file.imagej_metadata, "<"))
    tags = {"description": file.pages.first.description, "contiguous": True, "extratags": extra}
    if page.photometric.name == "PALETTE":
        tags |= {"photometric": "palette", "colormap": page.colormap}
    elif page.colormap is not None:  # the writer's `colormap` refuses 256 colours for 16 bits
        extra.append((320, "H", page.colormap.size, page.colormap.ravel(), False))
    return tags

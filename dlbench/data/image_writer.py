"""Writing image files. A format that would lose something is refused."""

from __future__ import annotations

import io
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from dlbench.core.atomic_files import replacing
from dlbench.core.errors import InputError

from .image_files import ALPHA, JPEG, PNM, SPACES, TIFF, Page

WRITABLE = (*TIFF, ".png", *PNM, *JPEG, ".bmp", ".webp")


def check_writable(pages: list[Page], path: Path) -> None:
    """Raise `InputError` unless the format of `path` can hold everything in `pages`."""
    suffix, page, info = path.suffix.lower(), pages[0], pages[0].info
    if suffix not in WRITABLE:
        raise InputError(f"{path}: results cannot be written as {suffix!r}; use .png or .tif.")
    dtype, white = page.pixels.dtype, page.white or 0
    gamma = ("gamma" in info or "chromaticity" in info) and "srgb" not in info
    calibrated = page.tags.keys() & {"resolution", "colormap"} or page.tags.get("extratags")
    features = [  # each with whether the image has it, and the formats that hold it
        (f"{len(pages)} pages", len(pages) > 1, TIFF),
        (f"{dtype} pixels", dtype != "u1", (*TIFF, ".png", *PNM) if dtype == "u2" else TIFF),
        (f"maximum of {white}", white, PNM if white & (white + 1) else (*TIFF, *PNM)),
        ("CMYK colours", page.space == "cmyk", (*TIFF, *JPEG)),
        ("colour", page.space == "rgb" and suffix == ".pgm", (".ppm",)),
        ("alpha", page.extras == (ALPHA,), (*TIFF, ".png", ".webp")),
        ("extra bands or premultiplied alpha", page.extras not in ((), (ALPHA,)), TIFF),
        ("colour profile", info.get("icc_profile"), (*TIFF, ".png", *JPEG, ".webp")),
        ("gamma or chromaticity", gamma and not info.get("icc_profile"), (".png",)),
        ("resolution", any(info.get("dpi", ())), (*TIFF, ".png", *JPEG, ".bmp")),
        ("pixel size or ImageJ metadata", calibrated, TIFF),
    ]
    for feature, present, formats in features:
        if present and suffix not in formats:
            raise InputError(f"{path}: it cannot hold the image's {feature}; use {formats[0]}.")


def write(pages: list[Page], path: Path) -> None:
    check_writable(pages, path)
    with replacing(path) as scratch:
        if path.suffix.lower() in TIFF:
            _write_tiff(pages, scratch)
        else:
            scratch.write_bytes(_encoded(pages[0], path.suffix.lower()))


def _write_tiff(pages: list[Page], path: Path) -> None:
    with tifffile.TiffWriter(path, byteorder="<") as file:
        for page in pages:
            options = {
                "photometric": next(kind for kind, space in SPACES.items() if space == page.space),
                "extrasamples": page.extras or None,
                "bitspersample": page.white and page.white.bit_length(),
                "iccprofile": page.info.get("icc_profile"),
                "resolution": page.info.get("dpi"),
            }
            pixels = page.pixels[..., 0] if page.pixels.shape[2] == 1 else page.pixels
            file.write(pixels, metadata=None, **(options | page.tags))


def _encoded(page: Page, suffix: str) -> bytes:
    """Return the bytes of a file that holds `page`, in any format but TIFF."""
    pixels, (height, width, bands) = page.pixels.copy(), page.pixels.shape
    if suffix in PNM:
        white = page.white or np.iinfo(pixels.dtype).max
        header = f"P{5 if bands == 1 else 6}\n{width} {height}\n{white}\n"
        return header.encode() + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    chunks, buffer = PngImagePlugin.PngInfo(), io.BytesIO()
    for chunk, name in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if name in page.info:
            chunks.add(chunk, np.rint(1e5 * np.ravel(page.info[name])).astype(">u4").tobytes())
    if "srgb" in page.info:
        chunks.add(b"sRGB", bytes([page.info["srgb"]]))
    kept = {name: page.info[name] for name in ("icc_profile", "dpi", "exif") if page.info.get(name)}
    if suffix == ".png":
        # Pillow cannot write 16-bit colour, and libpng's wrapper writes no metadata. So Pillow's
        # chunks go between libpng's header, which is 33 bytes long, and its pixels.
        Image.new("L", (1, 1)).save(buffer, "PNG", pnginfo=chunks, **kept)
        metadata, png = buffer.getvalue(), imagecodecs.png_encode(pixels)
        return bytes(png[:33] + metadata[33 : metadata.rindex(b"IDAT") - 4] + png[33:])
    mode = "CMYK" if page.space == "cmyk" else ("L", "LA", "RGB", "RGBA")[bands - 1]
    image = Image.frombytes(mode, (width, height), pixels.tobytes())
    kind = Image.registered_extensions()[suffix]
    image.save(buffer, kind, quality=95, subsampling=0, lossless=True, exact=True, **kept)
    return buffer.getvalue()

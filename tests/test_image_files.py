"""Users' image files, as people really save them."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from skimage import data

import dlbench
import reference
from conftest import command, invoke
from dlbench import InputError
from dlbench.data import image_files
from dlbench.data.user_data import open_data

RGB = data.astronaut()[100:124, 200:232]
GREY, ALPHA = RGB[..., 1], RGB[::-1, :, 0]
DEEP = RGB.astype(np.uint16) * 251 + 3


def pillow(pixels, mode=None, **options):
    return lambda path: Image.fromarray(pixels).convert(mode).save(path, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def as_shown(mode):
    return lambda path: np.asarray(ImageOps.exif_transpose(Image.open(path)).convert(mode))


def rotated(number):
    exif = Image.Exif()
    exif[274] = number
    return exif


KINDS = {
    "grey16.png": (pillow(DEEP[..., 0], "I;16"), as_shown("I")),
    "rgb16.png": (lambda p: p.write_bytes(imagecodecs.png_encode(DEEP)), imagecodecs.imread),
    "rgb16.tif": (tiff(DEEP, compression="lzw"), tifffile.imread),
    "planar.tif": (
        tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"),
        as_shown("RGB"),
    ),
    "inverted.tif": (tiff(GREY, photometric="miniswhite"), as_shown("L")),
    "palette.png": (pillow(RGB, "P", transparency=0), as_shown("RGBA")),
    "palette.tif": (pillow(RGB, "P"), as_shown("RGB")),
    "alpha.png": (pillow(np.dstack([RGB, ALPHA])), as_shown("RGBA")),
    "alpha.tif": (pillow(np.dstack([GREY, ALPHA])), as_shown("LA")),
    "cmyk.tif": (pillow(RGB, "CMYK"), as_shown("CMYK")),
    "float.tif": (tiff(np.float32(GREY) / 7 - 9), tifffile.imread),
    "pages.tif": (
        tiff(np.moveaxis(RGB, 2, 0), photometric="minisblack"),
        lambda p: tifffile.imread(p, key=range(3)),
    ),
    **{f"turned{n}.png": (pillow(RGB, exif=rotated(n)), as_shown("RGB")) for n in (3, 6)},
    **{
        f"turned{n}.tif": (tiff(RGB, extratags=[(274, "H", 1, n)]), as_shown("RGB"))
        for n in range(2, 9)
    },
}


@pytest.mark.parametrize("name", KINDS)
def test_at_sigma_zero_every_kind_of_image_comes_back_the_same(tmp_path, name):
    save, shown = KINDS[name]
    save(tmp_path / name)
    assert invoke("denoise", tmp_path / name, tmp_path / f"out-{name}", "--sigma", 0).exit_code == 0
    assert_array_equal(shown(tmp_path / f"out-{name}"), shown(tmp_path / name), strict=True)


def test_a_cmyk_jpeg_keeps_its_colours_profile_and_orientation(tmp_path):
    pillow(RGB, "CMYK", quality=95, exif=rotated(6), icc_profile=b"profile")(tmp_path / "in.jpg")
    assert invoke("denoise", tmp_path / "in.jpg", tmp_path / "out.jpg", "--sigma", 1).exit_code == 0
    out = Image.open(tmp_path / "out.jpg")
    assert (out.mode, out.info["icc_profile"]) == ("CMYK", b"profile")
    assert reference.rmse(*(as_shown("RGB")(tmp_path / name) for name in ("in.jpg", "out.jpg"))) < 3


def test_saving_rounds_and_clips():
    page = image_files.Page(np.zeros((1, 4, 1), np.uint8), "grey")
    assert page.with_colours(
        np.array([[[-3.0], [0.6], [254.4], [300]]])
    ).pixels.ravel().tolist() == [0, 1, 254, 255]


@pytest.mark.parametrize(
    ("name", "out", "cause"),
    [
        ("alpha.png", "x.jpg", "alpha"),
        ("rgb16.tif", "x.jpg", "uint16"),
        ("pages.tif", "x.png", "3 pages"),
        ("float.tif", "x.png", "float32"),
        ("cmyk.tif", "x.png", "CMYK"),
        ("alpha.png", "alpha.png", "never overwritten"),
    ],
)
def test_a_target_that_would_lose_something_is_refused(tmp_path, name, out, cause):
    KINDS[name][0](tmp_path / name)
    before = (tmp_path / name).read_bytes()
    done = invoke("denoise", tmp_path / name, tmp_path / out, "--sigma", 5)
    assert done.exit_code == 1 and cause in done.output
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.fixture
def folder(tmp_path, rng):
    """One good, noisy image among bad files."""
    folder = tmp_path / "in"
    folder.mkdir()
    clean = data.camera()[80:208, 200:328]
    pillow(np.uint8((clean + 15 * rng.standard_normal(clean.shape)).clip(0, 255)))(
        folder / "good.png"
    )
    good = (folder / "good.png").read_bytes()
    (folder / "cut.png").write_bytes(good[:2000])
    (folder / "text.png").write_text("not a picture")
    header = b"IHDR" + struct.pack(">II", 13000, 13000) + good[24:29]
    (folder / "huge.png").write_bytes(
        good[:12] + header + struct.pack(">I", zlib.crc32(header)) + good[33:]
    )
    KINDS["pages.tif"][0](folder / "short.tif")
    (folder / "short.tif").write_bytes((folder / "short.tif").read_bytes()[:2000])
    return folder, clean


def test_bad_files_in_a_folder_cost_no_other(folder, tmp_path):
    done = invoke("denoise", folder[0], tmp_path / "out")
    assert done.exit_code == 1
    for message in (
        "cut.png is truncated",
        "short.tif is truncated",
        "text.png is not an image",
        "the limit is 150,000,000",
        "(estimated)",
    ):
        assert message in done.output
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good.png"]
    assert reference.rmse(folder[1], np.asarray(Image.open(tmp_path / "out" / "good.png"))) < 8
    assert "outside" in invoke("denoise", folder[0], folder[0]).output


def test_learn_then_denoise_with_the_dictionary(folder, tmp_path):
    done = invoke(
        "learn",
        folder[0],
        "-o",
        tmp_path / "d.npz",
        "--patch-size",
        6,
        "--set",
        "n_atoms=50",
        "--set",
        "iterations=5",
    )
    assert done.exit_code == 0 and done.output.count("Left out") == 4
    assert dlbench.load_dictionary(tmp_path / "d.npz").shape == (50, 36)
    assert min(Image.open(tmp_path / "d.atoms.png").size) > 500
    assert (
        invoke(
            "denoise",
            folder[0] / "good.png",
            tmp_path / "out.png",
            "--dictionary",
            tmp_path / "d.npz",
        ).exit_code
        == 0
    )
    assert reference.rmse(folder[1], np.asarray(Image.open(tmp_path / "out.png"))) < 10


def test_a_run_on_the_users_own_files(folder, tmp_path, rng, no_report):
    np.save(tmp_path / "rows.npy", rng.standard_normal((400, 10)))
    for path, tasks in (
        (folder[0], {"representation", "image-denoising"}),
        (tmp_path / "rows.npy", {"representation"}),
    ):
        table = dlbench.run("quick", tmp_path / "out", data=path, algorithms="ak-svd")
        assert set(table[table["status"] == "ok"]["task"]) == tasks
        assert set(table["status"]) == {"ok", "skipped"} and set(table["dataset"]) == {path.name}


def denoised(source, name="out", sigma=0):
    """The file that `dlbench denoise` writes."""
    target = source.with_name(name if "." in name else name + source.suffix)
    done = invoke("denoise", source, target, "--sigma", sigma)
    assert done.exit_code == 0, done.output
    return target


def as_learned(path):
    return list(open_data(path, None, None, print).images().values())


STACK = np.random.default_rng(0).integers(0, 4096, (6, 17, 19), np.uint16)
LUT = np.uint16([np.arange(256), np.arange(256)[::-1], np.zeros(256)]) * 257


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"byteorder": ">"}, {"bigtiff": True}])
def test_every_frame_of_a_truncated_stack_is_kept(tmp_path, options):
    tifffile.imwrite(tmp_path / "in.tif", STACK, truncate=True, **options)
    assert_array_equal(tifffile.imread(denoised(tmp_path / "in.tif")), STACK, strict=True)
    assert len(as_learned(tmp_path / "in.tif")) == len(STACK)


def test_a_stack_whose_frames_cannot_all_be_found_is_refused(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.tif") as file:
        for stack in (STACK, STACK[:, :9]):
            file.write(stack, truncate=True)
    tifffile.imwrite(tmp_path / "cut.tif", STACK, truncate=True)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "cut.tif").read_bytes()[:2000])
    for name in ("two.tif", "cut.tif"):
        done = invoke("denoise", tmp_path / name, tmp_path / "out.tif", "--sigma", 0)
        assert done.exit_code == 1 and "truncated" in done.output


def test_pages_of_several_sizes_keep_their_order(tmp_path):
    pages = [GREY, GREY[::2, ::2], ALPHA, RGB]
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        for page in pages:
            file.write(page, metadata=None)
    with tifffile.TiffFile(denoised(tmp_path / "in.tif")) as file:
        for page, expected in zip(file.pages, pages, strict=True):
            assert_array_equal(page.asarray(), expected)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f4"])
@pytest.mark.parametrize("shape", [(17, 19), (6, 17, 19), (3, 2, 17, 19)])
def test_an_imagej_file_keeps_its_axes_pixel_size_and_lut(tmp_path, shape, dtype):
    pixels = np.resize(STACK % 256, shape).astype(dtype)
    metadata = {"axes": "TZYX"[-len(shape) :], "unit": "um", "spacing": 0.4, "Info": "a cell"}
    options = {"resolution": (6.25, 5), "metadata": metadata, "colormap": LUT}
    tifffile.imwrite(tmp_path / "in.tif", pixels, imagej=True, **options)
    with (
        tifffile.TiffFile(tmp_path / "in.tif") as before,
        tifffile.TiffFile(denoised(tmp_path / "in.tif")) as after,
    ):
        assert_array_equal(after.asarray(), pixels)
        assert after.imagej_metadata == before.imagej_metadata
        assert (after.pages[0].resolution, after.pages[0].resolutionunit) == ((6.25, 5), 1)
        assert_array_equal(after.pages[0].colormap, LUT)


def test_noise_behind_a_lut_is_judged_in_the_stored_values(tmp_path, rng):
    noisy = np.uint8(rng.normal(128, 10, (64, 64)))
    tifffile.imwrite(tmp_path / "in.tif", noisy, imagej=True, colormap=LUT)
    done = invoke("denoise", tmp_path / "in.tif", tmp_path / "out.tif", "--algorithm", "dct")
    assert float(done.output.split("sigma")[-1].split()[0]) == pytest.approx(10, rel=0.12)
    assert tifffile.imread(tmp_path / "out.tif").std() < 5


@pytest.mark.parametrize("bits", [4, 10, 12, 14])
def test_a_tiff_keeps_its_depth_and_its_white(tmp_path, bits):
    white = 2**bits - 1
    pixels = (STACK[0] & white).astype(np.min_scalar_type(white))
    tifffile.imwrite(tmp_path / "in.tif", pixels, bitspersample=bits)
    assert_allclose(as_learned(tmp_path / "in.tif")[0], pixels / white, rtol=1e-6)
    with tifffile.TiffFile(denoised(tmp_path / "in.tif")) as file:
        assert file.pages[0].bitspersample == bits
        assert_array_equal(file.asarray(), pixels)


@pytest.mark.parametrize("white", [100, 255, 1000, 4095, 65535])
@pytest.mark.parametrize("magic", [2, 3, 5, 6])
def test_a_pnm_file_keeps_its_own_units(tmp_path, magic, white):
    pixels = (DEEP if magic in (3, 6) else DEEP[..., 0]).astype(int) % (white + 1)
    binary = pixels.astype(">u2" if white > 255 else "u1").tobytes()
    body = binary if magic > 3 else " ".join(map(str, pixels.ravel())).encode()
    (tmp_path / "in.ppm").write_bytes(b"P%d\n# a note\n32 24\n%d\n" % (magic, white) + body)
    expected = b"P%d\n32 24\n%d\n" % (6 if pixels.ndim == 3 else 5, white) + binary
    assert denoised(tmp_path / "in.ppm").read_bytes() == expected
    luma = pixels @ [0.299, 0.587, 0.114] if pixels.ndim == 3 else pixels
    assert_allclose(as_learned(tmp_path / "in.ppm")[0], luma / white, rtol=1e-5)


@pytest.mark.parametrize(("name", "mode"), [("in.pnm", "L"), ("in.pnm", "RGB"), ("in.pbm", "1")])
def test_learn_reads_every_pnm_suffix(tmp_path, name, mode):
    pillow(GREY, mode)(tmp_path / name)
    assert_allclose(as_learned(tmp_path / name)[0], as_shown("L")(tmp_path / name) / 255, atol=1e-6)


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(
    ("photometric", "bands", "extras"),
    [("minisblack", 2, (0,)), ("minisblack", 4, (0, 2, 0)), ("rgb", 4, (0,)), ("rgb", 5, (0, 1))],
)
def test_extra_bands_keep_their_meaning(tmp_path, photometric, bands, extras, planar):
    pixels = np.dstack(STACK[:bands])
    stored = pixels if planar == "contig" else STACK[:bands]
    options = {"photometric": photometric, "extrasamples": extras, "planarconfig": planar}
    tifffile.imwrite(tmp_path / "in.tif", stored, **options)
    with tifffile.TiffFile(denoised(tmp_path / "in.tif")) as file:
        assert file.pages[0].extrasamples == extras
        assert_array_equal(file.asarray(), pixels)


def test_only_bands_that_are_not_alpha_reach_the_denoiser(tmp_path, monkeypatch):
    monkeypatch.setattr("dlbench.api.denoising.Job.run", lambda _, x, out, *__: np.add(x, 1, out))
    pixels = np.dstack(STACK[:5])
    tifffile.imwrite(tmp_path / "in.tif", pixels, photometric="rgb", extrasamples=(2, 0))
    assert (
        tifffile.imread(denoised(tmp_path / "in.tif", sigma=5)) - pixels == [1, 1, 1, 0, 1]
    ).all()


@pytest.mark.parametrize("scale", [1, 256, 257])
def test_a_colour_map_gives_its_picture_in_either_range(tmp_path, scale):
    tifffile.imwrite(tmp_path / "in.tif", GREY, colormap=LUT // 257 * scale)
    assert_array_equal(tifffile.imread(denoised(tmp_path / "in.tif")), (LUT // 257).T[GREY])


@pytest.mark.parametrize("pixels", [GREY, DEEP[..., 0], RGB, DEEP], ids=range(4))
def test_a_png_keeps_its_gamma_and_its_transparent_colour(tmp_path, pixels):
    chunks = {
        b"gAMA": struct.pack(">I", 80000),
        b"cHRM": struct.pack(">8I", *range(10000, 50000, 5000)),
        b"pHYs": struct.pack(">IIB", 11811, 11811, 1),
        b"tRNS": np.array(pixels[0, 0], ">u2").tobytes(),
    }
    plain = bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    extra = b"".join(png_chunk(*pair) for pair in chunks.items())
    (tmp_path / "in.png").write_bytes(plain[:33] + extra + plain[33:])
    out = denoised(tmp_path / "in.png")
    for name in ("gamma", "chromaticity", "dpi"):
        assert Image.open(out).info[name] == Image.open(tmp_path / "in.png").info[name]
    found, pixels = imagecodecs.imread(out), np.atleast_3d(pixels)
    assert_array_equal(found[..., :-1], pixels)
    assert_array_equal(found[..., -1] == 0, (pixels == pixels[0, 0]).all(axis=2))
    done = invoke("denoise", tmp_path / "in.png", tmp_path / "out.tif", "--sigma", 0)
    assert done.exit_code == 1 and "gamma" in done.output


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


@pytest.mark.parametrize(
    ("save", "out", "cause"),
    [
        (tiff(STACK[0], bitspersample=12), "x.png", "maximum of 4095"),
        (tiff(GREY, imagej=True, colormap=LUT), "x.png", "ImageJ"),
        (tiff(GREY, imagej=True, resolution=(4, 4)), "x.png", "pixel size"),
        (tiff(np.dstack([RGB, GREY]), photometric="rgb", extrasamples=[0]), "x.png", "extra bands"),
        (tiff(RGB, iccprofile=b"profile"), "x.bmp", "colour profile"),
        (tiff(RGB, resolution=(300, 300)), "x.ppm", "resolution"),
    ],
)
def test_a_target_that_would_lose_a_tiffs_meaning_is_refused(tmp_path, save, out, cause):
    save(tmp_path / "in.tif")
    done = invoke("denoise", tmp_path / "in.tif", tmp_path / out, "--sigma", 0)
    assert done.exit_code == 1 and cause in done.output and not (tmp_path / out).exists()


def claim_30000_square(path):
    """Write a small image, and change only the size in its header."""
    if path.suffix == ".tif":
        tifffile.imwrite(path, GREY, metadata=None)
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(30000)
        return
    frames = {"save_all": True, "append_images": [Image.fromarray(ALPHA)]}
    pillow(GREY, **(frames if path.suffix == ".webp" else {}))(path)
    old, new = {
        ".png": [png_chunk(b"IHDR", struct.pack(">IIB4x", *x, 8)) for x in SIZES],
        ".jpg": [struct.pack(">HH", *x[::-1]) for x in SIZES],
        ".bmp": [struct.pack("<II", *x) for x in SIZES],
        ".gif": [struct.pack("<HH", *x) for x in SIZES],
        ".pgm": [b"%d %d" % x for x in SIZES],
        ".webp": [b"".join((side - 1).to_bytes(3, "little") for side in x) for x in SIZES],
    }[path.suffix]
    path.write_bytes(path.read_bytes().replace(old, new, 1))


SIZES = (32, 24), (30000, 30000)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".gif", ".pgm", ".webp", ".tif"])
def test_a_huge_image_is_refused_from_its_header(tmp_path, suffix):
    claim_30000_square(tmp_path / f"in{suffix}")
    for arguments in (("denoise", tmp_path / "x.tif"), ("learn", "-o", tmp_path / "x.npz")):
        done = invoke(arguments[0], tmp_path / f"in{suffix}", *arguments[1:])
        assert done.exit_code == 1 and "150,000,000" in done.output


@pytest.mark.parametrize("options", [{"truncate": True}, {"planarconfig": "separate"}])
def test_frames_and_bands_count_towards_the_limit(tmp_path, monkeypatch, options):
    monkeypatch.setattr("dlbench.data.image_files.MAX_PIXELS", STACK[0].size + 1)
    tifffile.imwrite(tmp_path / "in.tif", STACK, photometric="minisblack", **options)
    with pytest.raises(InputError, match="the limit is"):
        image_files.read(tmp_path / "in.tif")


def test_an_interlaced_png_is_read_without_remarks(tmp_path):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in GREY[y::dy, x::dx]]
    chunks = {
        b"IHDR": struct.pack(">IIB3xB", 32, 24, 8, 1),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND": b"",
    }
    body = b"".join(png_chunk(*pair) for pair in chunks.items())
    (tmp_path / "in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    done = command("denoise", tmp_path / "in.png", tmp_path / "out.png", "--sigma", 0)
    assert "warning" not in done.stderr
    assert_array_equal(Image.open(tmp_path / "out.png"), GREY)

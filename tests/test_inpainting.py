"""`dlbench.inpaint` and its command."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data
from skimage.restoration import inpaint_biharmonic

import dlbench
import reference
from conftest import invoke

GREY = data.coins()[20:148, 20:148] / 255
COLOUR = data.immunohistochemistry()[:96, :96]


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_it_beats_biharmonic_interpolation_and_keeps_what_is_known(rng, dtype, share):
    clean = dtype(data.text()[:128, :192] / 255)
    known = rng.random(clean.shape) > share
    found = dlbench.inpaint(np.where(known, clean, np.nan), known)
    assert_array_equal(found[known], clean[known], strict=True)
    assert reference.rmse(clean, found) < 0.95 * reference.rmse(
        clean, inpaint_biharmonic(clean * known, ~known)
    )


def test_scale_offset_threads_and_the_missing_values_change_nothing(rng):
    known = rng.random(GREY.shape) > 0.6
    usual = dlbench.inpaint(GREY * known, known, threads=2)
    assert_array_equal(dlbench.inpaint(np.where(known, GREY, np.inf), known, threads=1), usual)
    for scale, offset in ((1e-9, 0), (1e9, 0), (1, 1e6)):
        other = (dlbench.inpaint(GREY * scale + offset, known) - offset) / scale
        assert reference.rmse(GREY, other) == pytest.approx(reference.rmse(GREY, usual), rel=0.02)


@pytest.mark.parametrize("shape", [(96, 96), (96, 96, 3)])
def test_bands_may_miss_the_same_pixels_or_others(rng, shape):
    known = rng.random(shape) > 0.5
    everywhere = np.broadcast_to(np.atleast_3d(known), COLOUR.shape)
    found = dlbench.inpaint(COLOUR * everywhere, known)
    assert_array_equal(found[everywhere], COLOUR[everywhere])
    assert reference.rmse(COLOUR, found) < 0.25 * COLOUR.std()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (5, 40), (200, 1), (90, 130)])
def test_any_shape_with_few_known_pixels_is_filled(rng, shape):
    known = np.zeros(shape, bool)
    known.flat[0] = known.flat[-1] = True
    assert abs(dlbench.inpaint(rng.random(shape), known)).max() < 2
    assert_allclose(dlbench.inpaint(np.full(shape, 7), known), 7)


@pytest.mark.parametrize(
    ("known", "words"),
    [
        (np.ones((4, 5)), r"known has shape \(4, 5\)"),
        (np.zeros((5, 4)), "No pixel"),
        (np.full((5, 4), 255), "only True or 1"),
        (np.ones((5, 4)), r"image\[2, 1\] is NaN; every known"),
    ],
)
def test_bad_masks_are_explained(known, words):
    image = np.ones((5, 4))
    image[2, 1] = np.nan
    with pytest.raises(dlbench.InputError, match=words):
        dlbench.inpaint(image, known)


def test_the_command_takes_a_mask_of_either_sense_or_a_value(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = rng.random((96, 96)) > 0.4
    Image.fromarray(COLOUR * known[..., None]).save("in.png")
    Image.fromarray(known).save("known.png")
    Image.fromarray(np.uint8(~known)).save("missing.png")  # zeros and ones, as programs write masks
    Image.fromarray(known[1:]).save("short.png")
    expected = dlbench.inpaint(COLOUR, known).round().clip(0, 255)
    for option in (["--known", "known.png"], ["--missing", "missing.png"], ["--value", 0]):
        assert (
            f"{(~known).sum():,} pixels" in invoke("inpaint", "in.png", "out.png", *option).output
        )
        assert_array_equal(Image.open("out.png"), expected)
    for line, words in [
        ("in.png out.png", "one of --missing"),
        ("in.png known.png --known known.png", "never overwritten"),
        ("in.png out.png --known short.png", "has shape (95, 96)"),
    ]:
        done = invoke("inpaint", *line.split())
        assert done.exit_code and words in done.output


def test_the_command_fills_transparent_holes_and_nan(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = rng.random((96, 96)) > 0.4
    Image.fromarray(np.dstack([COLOUR, np.full((96, 96), 255, "u1")]) * known[..., None]).save(
        "in.png"
    )
    assert invoke("inpaint", "in.png", "out.png", "--value", 0).exit_code == 0
    assert (np.asarray(Image.open("out.png"))[..., 3] == 255).all()
    grey = COLOUR[..., 0].astype(np.float32)
    Image.fromarray(np.where(known, grey, np.nan)).save("in.tif")
    assert invoke("inpaint", "in.tif", "out.tif", "--value", "nan").exit_code == 0
    assert_allclose(Image.open("out.tif"), dlbench.inpaint(grey, known))
    assert "is NaN" in invoke("inpaint", "in.tif", "out.tif", "--value", 0).output

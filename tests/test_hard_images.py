"""Denoising images that are not plain photographs: wild pixels, texture, and bands."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw
from skimage import data

import dlbench
import reference
from dlbench.api.denoising import method_for
from dlbench.tasks.image_denoising import ImageDenoising
from dlbench.tasks.measuring import measure
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.photos import Photos

GREY = data.camera()[100:228, 180:308] / 255
COLOUR = data.astronaut()[60:188, 170:298].astype(float)


def gain(clean, noisy, found, where=...):
    """In dB."""
    before, after = (reference.rmse(clean[where], x[where]) for x in (noisy, found))
    return 20 * np.log10(before / after)


@pytest.mark.parametrize("sigma", [0.06, None])
@pytest.mark.parametrize(
    ("where", "value"),
    [(np.s_[9, 9], 1e4), (np.s_[9, 9], -9999), (np.s_[:40], -9999), (np.s_[::9, ::11], 1e12)],
)
def test_wild_pixels_stay_and_the_rest_is_denoised_as_well(rng, where, value, sigma):
    noisy = GREY + 0.06 * rng.standard_normal(GREY.shape)
    spoiled = noisy.copy()
    spoiled[where] = value
    found, rest = dlbench.denoise(spoiled, sigma), spoiled == noisy
    usual = gain(GREY, noisy, dlbench.denoise(noisy, 0.06), rest)
    assert usual > 6 and gain(GREY, noisy, found, rest) > usual - 0.3
    assert_array_equal(found[where], spoiled[where])


def test_hot_pixels_do_not_count_as_noise(rng):
    image = np.uint16(1000 + 4.0 * data.moon() + 10 * rng.standard_normal((512, 512)))
    usual = dlbench.estimate_sigma(image)
    image.flat[rng.choice(image.size, 5)] = 65535
    assert dlbench.estimate_sigma(image) == pytest.approx(usual, rel=0.02)
    assert usual == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("sigma", [2, 5])
@pytest.mark.parametrize("name", ["grass", "gravel", "camera"])
def test_texture_is_not_taken_for_noise(rng, name, sigma):
    clean = getattr(data, name)().astype(float)
    noisy = clean + sigma * rng.standard_normal(clean.shape)
    assert dlbench.estimate_sigma(noisy) < 1.4 * sigma
    crop = np.s_[:256, :256]
    assert gain(clean[crop], noisy[crop], dlbench.denoise(noisy[crop])) > -0.5


@pytest.mark.parametrize("sigma", [0.06, None])
@pytest.mark.parametrize("where", [np.s_[5, 5], np.s_[5:20, 5:40]])
def test_a_little_colour_in_a_grey_image_changes_nothing(rng, where, sigma):
    noisy = GREY + 0.06 * rng.standard_normal(GREY.shape)
    stored = np.dstack([noisy] * 3)
    stored[where] = 1, 0, 0
    found, below = dlbench.denoise(stored, sigma)[..., 1], np.s_[30:]
    assert (
        gain(GREY, noisy, found, below)
        > gain(GREY, noisy, dlbench.denoise(noisy, 0.06), below) - 0.2
    )


@pytest.mark.parametrize("sigma", [20, None])
@pytest.mark.parametrize("count", [2, 4, 6])
def test_every_noisy_band_is_denoised(rng, count, sigma):
    clean = np.dstack([COLOUR, 255 * GREY, COLOUR[::-1]])[..., :count]
    noisy = clean + 20 * rng.standard_normal(clean.shape)
    found = dlbench.denoise(noisy, sigma, "elad-aharon")
    assert min(gain(clean, noisy, found, np.s_[..., band]) for band in range(count)) > 5


@pytest.mark.parametrize("sigma", [20, None])
@pytest.mark.parametrize("alpha", [255 * GREY, 255.0 * (GREY > 0.5), 0 * GREY + 255])
@pytest.mark.parametrize("count", [1, 3])
def test_a_clean_alpha_is_unchanged(rng, count, alpha, sigma):
    clean = COLOUR[..., :count]
    noisy = clean + 20 * rng.standard_normal(clean.shape)
    found = dlbench.denoise(np.dstack([noisy, alpha]), sigma, "elad-aharon")
    assert_array_equal(found[..., -1], alpha)
    assert gain(clean, noisy, found[..., :-1]) > 5


def test_bands_with_unequal_noise_all_gain(rng):
    noisy = COLOUR + [5, 12, 30] * rng.standard_normal(COLOUR.shape)
    found = dlbench.denoise(noisy)
    assert min(gain(COLOUR, noisy, found, np.s_[..., band]) for band in range(3)) > 3


@pytest.mark.parametrize("name", ["grouped", "elad-aharon", "ak-svd", "sbo"])
@pytest.mark.parametrize("sigma", [1.0, 25.0])
def test_the_task_measures_what_users_call(name, sigma):
    task = ImageDenoising(sigma=sigma, image="grass", crop=64)
    problem, method = task.prepare(Photos(), 3), method_for(name, None, {})
    measured = measure(task, method, problem, TimedBench(3, method.dtypes[-1])).numbers["rmse"]
    called = dlbench.denoise(problem.test, sigma, name, seed=3)
    assert_allclose(measured, reference.rmse(problem.clean, called), rtol=1e-9)


@pytest.mark.parametrize("call", [dlbench.denoise, dlbench.estimate_sigma])
def test_a_huge_array_is_refused_before_it_is_copied(call):
    tracemalloc.start()
    with pytest.raises(dlbench.InputError, match="the limit is 150,000,000"):
        call(np.broadcast_to(np.uint8(0), (30000, 30000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7


@pytest.mark.parametrize("sigma", [30, None])
def test_a_small_bright_object_is_denoised(rng, sigma):
    disc = np.hypot(*np.mgrid[-64:64, -64:64]) < 11
    clean = np.where(disc, 5000.0, 200)
    noisy = np.rint(clean + 30 * rng.standard_normal(clean.shape))
    assert gain(clean, noisy, dlbench.denoise(noisy, sigma), disc) > 3


@pytest.mark.parametrize("kind", ["hot", "dead columns", "black rows", "ramp"])
def test_patterns_do_not_mislead_the_estimate(rng, kind):
    image = data.camera()[:256, :256] + 10 * rng.standard_normal((256, 256))
    if kind == "hot":
        hot = rng.random(image.shape) < 0.05
        image[hot] = rng.uniform(1e4, 6e4, hot.sum())
    elif kind == "ramp":
        image += 250 * np.add.outer(np.arange(256), np.arange(256))
    elif kind == "dead columns":
        image[:, ::7] = -9999
    else:
        image[::8] = 0
    assert dlbench.estimate_sigma(image) == pytest.approx(10, rel=0.15)


def test_a_dither_is_not_noise():
    dither = np.asarray(Image.fromarray(data.camera()).convert("1"))[:128, 100:228]
    assert_array_equal(dlbench.denoise(dither), dither)


@pytest.mark.parametrize("sigma", [15, None])
@pytest.mark.parametrize("kind", ["text", "mask"])
def test_a_finely_drawn_alpha_is_unchanged(rng, kind, sigma):
    matte = Image.new("L", (128, 128))
    ImageDraw.Draw(matte).multiline_text((2, 2), "Sparse codes, in rows\n" * 9, fill=255, spacing=2)
    alpha = np.asarray(matte) if kind == "text" else 255 * (rng.random((128, 128)) < 0.5)
    noisy = np.dstack([COLOUR + 15 * rng.standard_normal(COLOUR.shape), alpha])
    assert_array_equal(dlbench.denoise(noisy, sigma, "elad-aharon")[..., 3], alpha)

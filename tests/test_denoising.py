"""Denoising arrays, and the metrics."""

import itertools
import tracemalloc
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import dlbench
import reference
from dlbench import Dense, InputError, patches
from dlbench.plugin import registry
from dlbench.primitives import to_host
from dlbench.tasks import scoring
from dlbench.tasks.image_denoising import ImageDenoising
from dlbench.tasks.measuring import measure
from dlbench.tasks.patch_denoising import PatchDenoising
from dlbench.tasks.timed_bench import TimedBench
from dlbench_datasets.photos import Photos
from dlbench_plugins.denoisers.finish import finished
from dlbench_plugins.denoisers.group_pass import Pass, filter_groups

METHODS = ["grouped", "elad-aharon", "pairwise-ak-svd", "ak-svd", "sbo", "sbo-c1"]


@pytest.fixture(scope="module")
def clean():
    return 255 * Photos().images()["camera"][80:176, 200:300]


@pytest.fixture(scope="module")
def noisy(clean):
    return clean + 20 * np.random.default_rng(0).standard_normal(clean.shape)


def test_restore_codes_every_patch_and_averages(rng, put):
    image, atoms = rng.standard_normal((19, 7)), rng.standard_normal((20, 12))
    found = patches.restore(put(image), Dense(put(atoms)), (4, 3), 2.0)
    assert_allclose(to_host(found), reference.denoise(image, atoms, (4, 3), 2.0, 12), atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "stride"), [((8, 8), 1), ((9, 8), 3), ((61, 23), 5), ((40, 30), 99)]
)
def test_every_pixel_is_covered_and_the_round_trip_is_exact(rng, shape, stride):
    image = rng.random(shape)
    found = patches.restore(image, Dense(np.eye(64)), (8, 8), 0.0, 64, stride, noisy_weight=0.0)
    assert_allclose(found, image, atol=1e-12)


@pytest.mark.parametrize("name", METHODS)
def test_noise_is_removed_alike_at_every_scale_and_thread_count(clean, noisy, name):
    found = dlbench.denoise(noisy, 20, name, threads=2)
    assert reference.rmse(clean, found) < 10
    assert_array_equal(dlbench.denoise(noisy, 20, name, threads=1), found)
    for scale in (2.0**-8, 2.0**-160, 2.0**160):
        assert_array_equal(dlbench.denoise(noisy * scale, 20 * scale, name) / scale, found)
    for scale, offset in ((1 / 255, 0), (257, 0), (3, 1e9)):  # these round the pixels otherwise
        other = (dlbench.denoise(noisy * scale + offset, 20 * scale, name) - offset) / scale
        assert reference.rmse(clean, other) == pytest.approx(reference.rmse(clean, found), rel=0.01)


def test_flat_images_and_sigma_zero_are_unchanged(noisy, dtype):
    flat = np.full((20, 30), 0.3, dtype)
    assert_array_equal(dlbench.denoise(flat, 5), flat, strict=True)
    assert_array_equal(dlbench.denoise(flat), flat, strict=True)
    assert_array_equal(dlbench.denoise(dtype(noisy), 0), dtype(noisy), strict=True)


@pytest.mark.parametrize("name", METHODS[:2])
def test_a_denoiser_itself_leaves_an_image_with_no_noise(noisy, rng, name):
    denoiser = registry.find(dlbench.Denoiser, name)()
    image = np.float32(noisy)
    assert_array_equal(denoiser.denoise_image(image, 0.0, dlbench.Context(rng)), image)


@pytest.mark.parametrize("name", METHODS[:4])
@pytest.mark.parametrize("shape", [(1, 2), (3, 70), (8, 9), (9, 9), (90, 5)])
def test_tiny_images_lose_noise_too(rng, name, shape):
    noise = rng.standard_normal(shape)
    assert dlbench.denoise(100 + noise, 1, name).std() < noise.std()


@pytest.mark.parametrize("name", METHODS[:3])
@pytest.mark.parametrize("sigma", [0.01, 0.3, 1e4])
def test_extreme_noise_levels_do_no_harm_and_flat_parts_gain(clean, rng, name, sigma):
    clean = np.hstack([clean, np.full((len(clean), 40), 90)])
    noisy = clean + sigma * rng.standard_normal(clean.shape)
    found = dlbench.denoise(noisy, sigma, name)
    assert reference.rmse(clean[:, :100], found[:, :100]) < 1.2 * sigma
    assert reference.rmse(clean[:, -30:], found[:, -30:]) < 0.99 * reference.rmse(
        clean[:, -30:], noisy[:, -30:]
    )
    assert reference.rmse(clean, found) < 1.05 * sigma


def test_float64_resolves_noise_that_float32_cannot(rng):
    clean = np.repeat([[0.0, 255]], 40, axis=1).repeat(40, axis=0)
    noisy = clean + 1e-4 * rng.standard_normal(clean.shape)
    assert reference.rmse(clean, dlbench.denoise(noisy, 1e-4, "ak-svd")) < 0.5e-4
    assert_array_equal(dlbench.denoise(noisy, 1e-4, "grouped"), noisy)


def test_the_default_beats_the_fast_choice(clean, noisy):
    best, fast = (
        reference.rmse(clean, dlbench.denoise(noisy, 20, name)) for name in (None, "elad-aharon")
    )
    assert best < 0.97 * fast


@pytest.mark.parametrize("trust", [0, 0.7])
@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(
    ("whole", "shape", "window", "together"),
    [
        ((1, 12, 13), (3, 3), (32, 64), 1),
        ((4, 30, 60), (3, 3), (6, 20), 3),
        ((2, 300), (20,), (50,), 1),
        ((1, 14, 15, 40), (2, 3, 3), (3, 5, 16), 1),
    ],
)
def test_a_grouped_pass_is_shrinkage_in_each_groups_principal_axes(
    rng, across, trust, whole, shape, window, together
):
    noisy, guide = rng.standard_normal((2, *whole))
    counts = np.subtract(whole[1:], shape) + 1
    reach = np.minimum(window, counts)
    total, uses = np.zeros_like(noisy), np.zeros_like(noisy)

    def place(corner, channels):
        return channels, *(slice(x, x + side) for x, side in zip(corner, shape, strict=True))

    def cut(image, corners, channels):
        return np.array([image[place(corner, channels)].ravel() for corner in corners])

    grids = [sorted({*range(0, n, min(3, x)), n - 1}) for n, x in zip(counts, shape, strict=True)]
    for own in itertools.product(*grids):
        near = np.clip(own - reach // 2, 0, counts - reach) + np.array(list(np.ndindex(*reach)))
        gaps = cut(guide, near, slice(2)) - cut(guide, [own], slice(2))
        nearest = np.argsort((gaps**2).sum(axis=1))[:7]
        members = near[[nearest[0], *sorted(nearest[1:])]]  # a share depends a little on the order
        for part in (slice(x, x + together) for x in range(0, len(noisy), together)):
            model, group = (cut(image, members, part) for image in (guide, noisy))
            model, mean = model - model.mean(axis=0), group.mean(axis=0)
            model, group = (model, group - mean) if across else (model.T, (group - mean).T)
            variances, axes = np.linalg.eigh(model @ model.T / model.shape[1])
            if not part.start:
                shifted = (axes * (variances + 0.8)) @ axes.T
                kept = (1 - 0.8 / np.diag(np.linalg.cholesky(shifted)) ** 2).sum()
                share = (kept + 2) ** -trust
            lost = 0.8 / (variances + 0.8)
            shrunk = axes * (1 - lost) * (1 - 0.3 * lost) @ axes.T @ group
            for corner, patch in zip(members, (shrunk if across else shrunk.T) + mean, strict=True):
                total[place(corner, part)] += share * patch.reshape(-1, *shape)
                uses[place(corner, part)] += share
    settings = Pass(shape, window, 7, 3, across, 0.8, 0.3, trust, together)
    assert_allclose(filter_groups(noisy, guide, guide[:2], settings), total / uses, atol=1e-9)


@pytest.mark.parametrize("side", [12, 24, 32, 60])
def test_a_small_image_does_not_teach_the_dictionary_its_noise(rng, side):
    photo = 255 * Photos().images()["astronaut"]
    crops = [photo[top : top + side, 180 : 180 + side] for top in range(40, 440, 50)]
    noisy = [crop + 20 * rng.standard_normal(crop.shape) for crop in crops]
    default, fixed = (
        np.mean(
            [
                reference.rmse(x, dlbench.denoise(y, 20, name))
                for x, y in zip(crops, noisy, strict=True)
            ]
        )
        for name in (None, "dct")
    )
    assert default < fixed


def test_the_finish_smooths_blotches_and_leaves_edges(rng):
    step = np.repeat([[0.0, 10.0]], 64, axis=1).repeat(128, axis=0)
    blotched = step + 0.5 * gaussian_filter(rng.standard_normal(step.shape), 2)
    found = finished(step + rng.standard_normal(step.shape), blotched)
    assert reference.rmse(step[:, :40], found[:, :40]) < 0.8 * reference.rmse(
        step[:, :40], blotched[:, :40]
    )
    assert abs(found - blotched)[:, 60:68].max() < 0.2  # the blur would move it by 4


def test_colour_is_denoised_jointly_and_alpha_is_kept(rng):
    from skimage.data import astronaut

    clean = astronaut()[60:156, 170:266]
    noisy = np.dstack([clean + 20 * rng.standard_normal(clean.shape), rng.random((96, 96))])
    found = dlbench.denoise(noisy, 20)
    assert_array_equal(found[..., 3], noisy[..., 3])
    apart = np.dstack([dlbench.denoise(noisy[..., c], 20) for c in range(3)])
    assert reference.rmse(clean, found[..., :3]) < 0.9 * reference.rmse(clean, apart)


@pytest.mark.parametrize("sigma", [5, 25, 50])
def test_sigma_is_estimated(rng, sigma):
    image = gaussian_filter(255 * Photos().images()["astronaut"], 0.7)  # without its own grain
    image += sigma * rng.standard_normal(image.shape)
    image[:, :150] = 0  # a blank margin, as scans have
    assert dlbench.estimate_sigma(image) == pytest.approx(sigma, rel=0.1)


def test_memory_is_a_few_copies_of_the_image(rng):
    def peak(side):
        image = rng.standard_normal((side, 1000), np.float32)
        tracemalloc.start()
        patches.restore(image, Dense(np.eye(64)), (8, 8), 9.0)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(20)
    assert peak(2000) - peak(500) < 5 * (1500 * 1000 * 4)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones((2,) * 5), {}, "is no recording, image or volume"),
        (np.ones((3, 20, 20)), {}, "channel_axis="),
        (np.full((9, 9), np.nan), {}, r"image\[0, 0\] is NaN"),
        (np.eye(20), {"sigma": -1}, "sigma must be"),
        (np.eye(20), {"algorithm": "omp"}, "does not denoise"),
        (np.eye(20), {"sigma": 1, "dictionary": np.eye(10)}, "not square"),
        (np.eye(5), {}, "too small to estimate"),
    ],
)
def test_mistakes_are_explained(image, options, message):
    with pytest.raises(InputError, match=message):
        dlbench.denoise(image, **options)


def test_psnr_of_bytes_does_not_wrap():
    black, grey = np.zeros((4, 4), np.uint8), np.full((4, 4), 16, np.uint8)
    assert (
        scoring.psnr(black, grey, 255)
        == scoring.psnr(grey, black, 255)
        == pytest.approx(24.05, abs=0.005)
    )


def test_ssim_is_its_formula(clean, noisy):
    def blur(image):
        return gaussian_filter(image, 1.5, radius=5)

    a, b = blur(clean), blur(noisy)
    luminance = (2 * a * b + 2.55**2) / (a * a + b * b + 2.55**2)
    contrast = (2 * (blur(clean * noisy) - a * b) + 7.65**2) / (
        blur(clean**2 + noisy**2) - a * a - b * b + 7.65**2
    )
    assert scoring.ssim(clean, noisy, 255) == pytest.approx(np.mean(luminance * contrast))


def test_a_denoiser_is_given_only_noisy_data_of_the_stated_level():
    seen = []

    class Spy(dlbench.Denoiser):
        name = "spy"

        def denoise_patches(self, noisy, sigma, context):
            seen.append((noisy, sigma))
            return noisy

        denoise_image = denoise_patches

    for task in (PatchDenoising(snr_db=10), ImageDenoising(sigma=30, image="camera")):
        problem = task.prepare(Photos(), 0)
        outcome = measure(task, Spy(), problem, TimedBench(0))
        assert outcome.numbers["rmse"] == pytest.approx(seen[-1][1], rel=0.01)
        assert not seen[-1][0].flags.writeable
    assert seen[0][1] ** 2 == pytest.approx(
        np.mean(PatchDenoising().prepare(Photos(), 0).clean ** 2) / 10
    )
    assert seen[-1][1] == 30


def test_external_patches_come_from_no_test_image():
    photos = Photos().images()
    for task, tested in (
        (ImageDenoising(n_images=2, image="camera"), ["camera", "astronaut"]),
        (ImageDenoising(image="brick"), ["brick"]),
    ):
        used = task._external(Photos())
        assert [
            name for name in photos if not any(photos[name] is image for image in used)
        ] == tested


def test_a_users_copy_of_a_photograph_is_not_in_the_external_set():
    class Mine(dlbench.ImageSet):
        name = "mine"

        def images(self):
            return {"holiday": Photos().images()["coffee"] ** 0.9}

    assert len(ImageDenoising(image="holiday")._external(Mine())) == len(Photos().images()) - 1


def test_grey_stored_as_colour_is_denoised_as_grey(noisy):
    found = dlbench.denoise(np.dstack([noisy] * 3), 20, "ak-svd")
    assert_allclose(found, np.dstack([dlbench.denoise(noisy, 20, "ak-svd")] * 3))


def test_both_halves_of_a_composite_share_one_budget(monkeypatch, rng):
    ticks = count()  # a clock that moves only when it is read
    monkeypatch.setattr("dlbench.tasks.clock.perf_counter", lambda: next(ticks))
    learner = dlbench.make_learner("ak-c", sparsity=1, external_atoms=4, internal_atoms=4)
    signals, external = rng.standard_normal((2, 30, 4))
    bench = TimedBench(0, "float64", budget=600, fill_budget=True)
    bench.learn(learner, signals, None, external)
    numbers = bench.costs.columns()
    assert numbers["external_seconds"] == 300 and 595 < numbers["learn_seconds"] <= 600
    assert numbers["stopped_by_budget"] and numbers["iterations_run"] > 100

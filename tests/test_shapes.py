"""Recordings, volumes and bands, from Python: patches, denoising, inpainting and benchmarks."""

import os
import zlib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, ndimage
from skimage import data

import dlbench
from conftest import invoke
from dlbench import InputError, patches, primitives
from dlbench.data import blocks, many_bands
from dlbench.data.mosaics import CURVE, mosaic
from dlbench_datasets.pulses import Pulses
from dlbench_datasets.research import Ecg, Samson

SHAPES = [((200,), (16,)), ((20, 23), (4, 5)), ((9, 10, 11), (3, 2, 4))]
needs_data = pytest.mark.skipif("DLBENCH_DATA" not in os.environ, reason="needs DLBENCH_DATA")


def rmse(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def recording(length=6000):
    """Its deviation is about 1."""
    return Pulses(length=length).arrays()["pulses"] / 110


def volume(side=24):
    smooth = ndimage.gaussian_filter(np.random.default_rng(1).standard_normal([side] * 3), 3)
    return np.tanh(2 * smooth / smooth.std()) / 0.8


def scene(count=40):
    """Three materials, in this many bands."""
    maps = np.stack(
        [getattr(data, x)()[100:140, 200:244] / 64 for x in ("camera", "brick", "moon")]
    )
    spectra = 1 + np.sin(np.outer([1, 2, 3], np.linspace(0, 4, count)))
    return np.einsum("kij,kb->ijb", maps, spectra)


KINDS = {
    "recording": (recording, None),
    "channels": (lambda: np.outer([1, -0.5, 2], recording()), 0),
    "volume": (volume, None),
    "scene": (scene, -1),
    "volumes": (lambda: np.stack([volume(), -volume()], -1), -1),
}


@pytest.mark.parametrize(("sides", "shape"), SHAPES)
def test_restoring_is_the_average_of_every_coded_patch(put, rng, sides, shape):
    array = rng.standard_normal(sides)
    atoms = primitives.unit_rows(rng.standard_normal((30, np.prod(shape))))[0]
    total, uses = np.zeros(sides), np.zeros(sides)
    for corner in np.ndindex(*(np.subtract(sides, shape) + 1)):
        place = tuple(slice(x, x + side) for x, side in zip(corner, shape, strict=True))
        patch = array[place].ravel() - array[place].mean()
        best = atoms[abs(atoms @ patch).argmax()]
        total[place] += (best @ patch * best).reshape(shape) + array[place].mean()
        uses[place] += 1
    found = patches.restore(put(array), dlbench.Dense(put(atoms)), shape, 0.0, max_atoms=1)
    assert_allclose(primitives.to_host(found), total / uses, atol=1e-9)


@dataclass(frozen=True)
class Clock(dlbench.ArraySet):
    """Each value is the number of its place, in both channels."""

    name, has_channels = "clock", True
    sides: tuple[int, ...] = (40_000,)

    def arrays(self):
        return {"a": np.arange(np.prod(self.sides)).reshape(*self.sides, 1).repeat(2, axis=-1)}


@pytest.mark.parametrize(("sides", "shape"), [((40_000,), (64,)), ((30, 40, 50), (4, 4, 4))])
def test_held_out_patches_share_no_place_with_training_patches(rng, sides, shape):
    train, test = Clock(sides).split(5000, 2000, shape, rng)
    assert (train.shape, test.shape) == ((5000, 64), (2000, 64))
    assert not np.intersect1d(train, test).size
    if len(shape) == 1:  # in a few long stretches
        assert (np.diff(np.unique(test)) > 200).sum() < 4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-7, 3e-4), (3e5, -1e7)])
@pytest.mark.parametrize("is_told", [True, False])
def test_the_default_removes_most_of_the_noise_in_any_units(rng, kind, scale, offset, is_told):
    make, axis = KINDS[kind]
    clean, sigma = offset + scale * make(), 0.2 * scale
    noisy = clean + sigma * rng.standard_normal(clean.shape)
    found = dlbench.denoise(noisy, sigma if is_told else None, channel_axis=axis)
    assert found.shape == clean.shape and rmse(found, clean) < 0.4 * sigma
    assert dlbench.estimate_sigma(noisy, axis) == pytest.approx(sigma, rel=0.12)


@pytest.mark.parametrize("name", ["elad-aharon", "ak-svd", "dct", "mini-batch"])
@pytest.mark.parametrize("kind", ["recording", "volume", "scene"])
def test_other_algorithms_take_every_shape(rng, kind, name):
    make, axis = KINDS[kind]
    noisy = make() + 0.2 * rng.standard_normal(make().shape)
    assert rmse(dlbench.denoise(noisy, 0.2, name, channel_axis=axis), make()) < 0.14


@pytest.mark.parametrize(
    "shape", [(1,), (2,), (5,), (63,), (100, 2), (2, 2, 2), (3, 50, 1), (2, 3, 40)]
)
def test_tiny_arrays_come_back_finite(rng, shape):
    noisy = rng.standard_normal(shape)
    for axis in (None, -1)[: len(shape)]:
        found = dlbench.denoise(noisy, 1, channel_axis=axis)
        assert found.shape == shape and abs(found).max() < 2 * abs(noisy).max()


def test_the_order_of_axes_and_the_number_of_threads_do_not_matter(rng):
    noisy = scene() + 0.2 * rng.standard_normal(scene().shape)
    first = dlbench.denoise(noisy.transpose(2, 0, 1), 0.2, channel_axis=0, threads=1)
    assert_array_equal(
        first.transpose(1, 2, 0), dlbench.denoise(noisy, 0.2, channel_axis=2, threads=3)
    )


def test_what_could_be_a_volume_or_bands_is_not_guessed(rng):
    with pytest.raises(InputError, match=r"channel_axis=-1.*channel_axis=None for a volume"):
        dlbench.denoise(volume(), 0.1)
    with pytest.raises(InputError, match="channel_axis=None"):
        dlbench.inpaint(volume(), volume() > 0)
    assert_array_equal(
        dlbench.denoise(volume(), 0.1, patch_shape=(4, 4, 4)),
        dlbench.denoise(volume(), 0.1, channel_axis=None),
    )
    for options, message in (
        ({"patch_shape": (8, 8)}, "does not suit the recording"),
        ({"channel_axis": 1}, "is no axis"),
        ({"algorithm": "sbo-c"}, "denoises only images"),
        ({"algorithm": "tksvd"}, "two dimensions"),
    ):
        with pytest.raises(InputError, match=message):
            dlbench.denoise(recording(), 0.1, **options)


def test_a_steady_tone_is_cleaner_than_short_patches_could_make_it(rng):
    clean = np.sin(0.3 * np.arange(20_000)) + np.sin(0.71 * np.arange(20_000))
    assert rmse(dlbench.denoise(clean + rng.standard_normal(20_000), 1), clean) < 0.11


def test_a_rough_recording_is_not_taken_for_noise(rng):
    clean = np.cumsum(rng.standard_normal(20_000))
    assert rmse(dlbench.denoise(clean + 0.1 * rng.standard_normal(20_000)), clean) < 0.15


def test_channels_that_take_turns_to_be_loud_are_not_taken_for_noise(rng):
    clean = rng.standard_normal((4000, 8)) * (
        (np.arange(4000)[:, None] // 500 + np.arange(8)) % 8 < 4
    )
    clean[:, 1:] += clean[:, :1] * (clean[:, 1:] != 0)
    noisy = clean + 0.01 * rng.standard_normal(clean.shape)
    assert rmse(dlbench.denoise(noisy, channel_axis=-1), clean) < 0.012


def test_the_second_channel_of_a_recording_is_not_taken_for_alpha(rng):
    clean = np.outer(recording(), [1, 1])
    noisy = clean + 0.2 * rng.standard_normal(clean.shape)
    clean[3000:, 1] = noisy[3000:, 1] = 0
    assert rmse(dlbench.denoise(noisy, 0.2, channel_axis=-1)[:3000, 1], clean[:3000, 1]) < 0.12


def test_of_many_bands_a_rare_spectrum_a_dead_band_and_a_hot_pixel_stay(rng):
    clean = scene(100)
    clean[5, 5] += 0.5 * rng.choice([-1, 1], 100)  # too little to be an axis of the whole scene
    noisy = clean + 0.2 * rng.standard_normal(clean.shape)
    noisy[..., 7], noisy[20, 20, 3] = -9999, 1e6
    found = dlbench.denoise(noisy, 0.2, channel_axis=-1)
    assert (found[..., 7] == -9999).all() and found[20, 20, 3] == 1e6
    assert (
        rmse(found[5, 5, 8:], clean[5, 5, 8:]) < 0.25
        and rmse(found[..., 8:], clean[..., 8:]) < 0.06
    )


def test_bands_that_share_nothing_are_all_kept(rng):
    clean = np.stack([data.camera()[x : x + 48, 9 * x : 9 * x + 48] for x in range(0, 50, 2)], -1)
    clean = clean + 40 * ndimage.gaussian_filter(rng.standard_normal(clean.shape), (2, 2, 0)) / 0.14
    noisy = clean + 10 * rng.standard_normal(clean.shape)
    assert rmse(dlbench.denoise(noisy, channel_axis=-1), clean) < 7


def test_noise_alone_has_no_strong_axis_but_the_one_that_is_always_kept(rng):
    for count, rank in ((2000, 0), (100, 0), (2000, 4)):
        signal = rng.standard_normal((count, rank)) @ rng.standard_normal((rank, 60)) / 8
        moments = many_bands.covariance(signal + rng.standard_normal((count, 60)))
        assert len(many_bands.strong_axes(moments, count)) == max(rank, 1)


@pytest.mark.parametrize(
    ("make", "dimensions"),
    [(lambda: recording(70_000), 1), (lambda: np.tile(volume(), (1, 5, 1)), 3)],
)
def test_blocks_leave_no_seam_and_report_their_progress(rng, monkeypatch, make, dimensions):
    clean, shares = make(), []
    noisy = clean + 0.2 * rng.standard_normal(clean.shape)
    whole = dlbench.denoise(noisy, 0.2, channel_axis=None)
    monkeypatch.setitem(blocks.VALUES, dimensions, 1000)
    parts = dlbench.denoise(noisy, 0.2, channel_axis=None, progress=shares.append)
    assert shares == [0.5, 1] and rmse(parts, clean) < 1.1 * rmse(whole, clean)
    middle = (
        max(clean.shape) // 2
        + np.arange(-100, 100)[:: 1 if dimensions == 1 else 67] // dimensions**3
    )
    errors = [np.take(x - clean, middle, np.argmax(clean.shape)).std() for x in (parts, whole)]
    assert errors[0] < 1.25 * errors[1]


def test_a_block_is_read_before_its_neighbour_is_written(monkeypatch):
    monkeypatch.setitem(blocks.VALUES, 1, 1000)
    array = np.arange(100_000)[:, None]
    for block, part in blocks.copies(array, np.dtype(float)):
        assert (part >= 0).all() and part.min() == block.wide[0].start
        array[block.place] = -part[block.inner]
    assert_array_equal(array[:, 0], -np.arange(100_000))


@pytest.mark.parametrize("kind", ["recording", "volume"])
def test_inpainting_beats_linear_interpolation(rng, kind):
    clean = KINDS[kind][0]()
    known = rng.random(clean.shape) < 0.5
    found = dlbench.inpaint(np.where(known, clean, np.nan), known, channel_axis=None)
    linear = interpolate.griddata(np.argwhere(known), clean[known], np.argwhere(~known)).ravel()
    inside = ~np.isnan(linear)
    assert_array_equal(found[known], clean[known])
    assert rmse(found[~known], clean[~known]) < 0.8 * rmse(linear[inside], clean[~known][inside])


def test_a_dictionary_of_windows_denoises_and_is_drawn_as_curves(rng):
    windows = patches.sample(recording(), (32,), 3000, rng)
    dictionary = dlbench.learn(windows, n_atoms=48, sparsity=3, patch_shape=32)
    noisy = recording() + 0.2 * rng.standard_normal(6000)
    assert rmse(dlbench.denoise(noisy, 0.2, dictionary=dictionary), recording()) < 0.1
    picture = mosaic(dlbench.Dense(np.linspace(-1, 1, 32)[None]), (32,))[
        : CURVE[0], 8 : CURVE[1] - 8
    ]
    assert np.corrcoef(picture.argmin(axis=0), np.arange(picture.shape[1]))[0, 1] < -0.99


def test_a_volume_has_three_factors_which_are_learned_and_saved(rng, tmp_path):
    planted = dlbench.Separable(*(np.linalg.qr(rng.standard_normal((n, n)))[0] for n in (4, 5, 6)))
    assert_allclose(planted.atoms, np.kron(np.kron(planted.left, planted.right), planted.third))
    signals = rng.standard_normal((4000, 1)) * planted.atoms[rng.integers(120, size=4000)]
    options = {"n_atoms": 120, "sparsity": 1, "iterations": 30, "patch_shape": (4, 5, 6)}
    found = dlbench.learn(signals, "pairwise-ak-svd", **options)
    assert (abs(found.atoms @ planted.atoms.T).max(axis=0) > 0.99).mean() > 0.9
    found.save(tmp_path / "d.npz")
    assert_array_equal(dlbench.load_dictionary(tmp_path / "d.npz").third, found.third)
    assert_allclose(
        found.decode(dlbench.encode(signals, found, 3)),
        found.decode(dlbench.encode(signals, found.atoms, 3)),
        atol=1e-6,
    )


class Spy(dlbench.Denoiser):
    """A denoiser of volumes, which changes nothing."""

    name, dimensions = "spy", (3,)
    shapes: ClassVar = []

    def denoise_image(self, noisy, sigma, context):
        self.shapes.append(noisy.shape)
        return noisy


def test_a_denoiser_of_volumes_gets_bands_as_depth():
    assert_allclose(dlbench.denoise(scene(), 0.2, Spy, channel_axis=-1), scene())
    assert Spy.shapes == [(40, 44, 40)]


def test_the_task_measures_what_denoise_does(tmp_path, no_report):
    np.save(tmp_path / "scene.npy", scene())
    options = {"data": tmp_path / "scene.npy", "channel_axis": -1, "seeds": 1, "dtype": "float64"}
    table = dlbench.run(
        "all",
        tmp_path / "out",
        tasks="array-denoising",
        algorithms=["grouped", "dct"],
        settings={"sigma": 0.2, "n_atoms": 256},
        **options,
    )
    noise = dlbench.data_rng(0, 1, zlib.crc32(b"scene.npy")).standard_normal(scene().shape)
    for row in table.itertuples():
        found = dlbench.denoise(scene() + 0.2 * noise, 0.2, row.algorithm, channel_axis=-1)
        assert row.rmse == pytest.approx(rmse(found, scene()), rel=1e-4)
        assert row.psnr == pytest.approx(20 * np.log10(np.ptp(scene()) / row.rmse))


def test_a_recording_joins_the_other_tasks_with_windows_of_its_own(tmp_path):
    rivals = ["--algorithm", "ak-svd", "--algorithm", "tksvd", "--task", "representation"]
    assert (
        invoke("run", "--quick", *rivals, "--dataset", "pulses", "--out", tmp_path).exit_code == 0
    )
    ok, skipped = dlbench.load_results(tmp_path).sort_values("status").itertuples()
    assert ok.signal_shape == "64" and "two dimensions" in skipped.reason


def test_learners_and_denoisers_are_ranked_on_a_recording(tmp_path):
    options = {"tasks": "array-denoising", "seeds": 2, "settings": {"pulses.length": 4096}}
    table = dlbench.run("all", tmp_path, algorithms=["grouped", "ak-svd", "dct"], **options)
    means = table.groupby("algorithm")["rmse"].mean()
    assert set(table["status"]) == {"ok"} and means["grouped"] < means["ak-svd"] < means["dct"]
    assert (tmp_path / "figures" / "atoms-array-denoising.png").exists()


@needs_data
def test_the_real_recording_and_scene_are_denoised_as_the_docs_say(rng):
    (ecg,), (samson,) = Ecg().arrays().values(), Samson().arrays().values()
    assert rmse(dlbench.denoise(ecg + 0.1 * rng.standard_normal(ecg.shape), 0.1), ecg) < 0.037
    noisy = samson + 0.05 * rng.standard_normal(samson.shape)
    assert rmse(dlbench.denoise(noisy, 0.05, channel_axis=-1), samson) < 10 ** (-45 / 20)

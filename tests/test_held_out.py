"""Copies and near-copies in a user's data never lie on both sides of the held-out split."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from skimage import data

from dlbench.data.user_data import open_data


def test_repeated_rows_never_fall_on_both_sides(tmp_path, rng):
    np.save(tmp_path / "rows.npy", np.tile(rng.standard_normal((40, 5)), (9, 1)))
    found = open_data(tmp_path / "rows.npy", None, None, print).signals(1000, 1000, (8, 8), rng)
    assert (len(found.train), len(found.test)) == (270, 90)
    assert not np.intersect1d(found.train, found.test).size


def split(rows, folder):
    """The places in `rows` of the training and of the held-out signals."""
    np.save(folder / "rows.npy", rows)
    source = open_data(folder / "rows.npy", None, "rows", print)
    found = source.signals(len(rows), len(rows), (8, 8), np.random.default_rng(0))
    places = {row.tobytes(): place for place, row in enumerate(rows)}
    return [np.array([places[row.tobytes()] for row in x]) for x in (found.train, found.test)]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-20, 0), (1e6, 1e9)])
@pytest.mark.parametrize("jitter", [1e-4, 1e-3, 0.04])
@pytest.mark.parametrize(
    ("count", "repeats", "features"), [(200, 20, 64), (1500, 2, 64), (80, 40, 16), (100, 5, 500)]
)
def test_near_copies_stay_on_one_side(
    tmp_path, rng, count, repeats, features, jitter, scale, offset
):
    rows = rng.standard_normal((count, features)).repeat(repeats, axis=0)
    rows += jitter * rng.standard_normal(rows.shape)
    train, test = split(scale * rows + offset, tmp_path)
    assert not np.intersect1d(train // repeats, test // repeats).size
    assert len(test) == len(rows) / 4


def bumps(rng, count):
    return 1 + np.exp(-(((np.linspace(0, 1, 64) - rng.random((count, 1))) / 0.1) ** 2))


def test_near_copies_are_found_among_distinct_rows_of_any_size(tmp_path, rng):
    sources = np.concatenate([np.arange(2000), np.arange(50).repeat(np.arange(50))])
    rows = (rng.standard_normal((2000, 32)) * rng.lognormal(size=(2000, 1)))[sources]
    train, test = split(rows * rng.normal(1, 0.01, rows.shape), tmp_path)
    assert not np.intersect1d(sources[train], sources[test]).size


DISTINCT = {
    "offset": lambda rng: 1e6 + rng.standard_normal((3000, 64)),
    "rank one": lambda rng: rng.standard_normal((3000, 1)) * rng.standard_normal(64),
    "rank two": lambda rng: rng.standard_normal((3000, 2)) @ rng.standard_normal((2, 64)),
    "two features": lambda rng: rng.random((3000, 2)),
    "smooth": lambda rng: bumps(rng, 3000),
    "walk": lambda rng: rng.standard_normal((3000, 16)).cumsum(axis=0),
    "two levels": lambda rng: (
        rng.standard_normal((3000, 64)) + 1e3 * rng.integers(2, size=(3000, 1))
    ),
    "classes": lambda rng: rng.normal(rng.standard_normal((10, 64)).repeat(300, axis=0), 0.2),
    "outliers": lambda rng: rng.standard_normal((3000, 64)) + 1e4 * (rng.random((3000, 1)) < 0.002),
}


@pytest.mark.parametrize("kind", DISTINCT)
def test_distinct_rows_are_split_as_if_at_random(tmp_path, rng, kind):
    rows = DISTINCT[kind](rng)
    train, test = split(rows, tmp_path)
    assert len(test) == pytest.approx(750, rel=0.1)
    shuffled = rng.permutation(rows)
    chance = np.median(cdist(shuffled[:750], shuffled[750:]).min(axis=1))
    assert np.median(cdist(rows[test], rows[train]).min(axis=1)) < 3 * chance


def kept(folder, pictures):
    for name, pixels in pictures.items():
        Image.fromarray(np.uint8(np.clip(pixels, 0, 255))).save(folder / name, quality=60)
    return set(open_data(folder, None, None, print).images())


@pytest.mark.parametrize("name", ["camera", "moon", "grass", "text", "astronaut"])
def test_near_copies_of_an_image_are_left_out(tmp_path, rng, name):
    picture = getattr(data, name)()
    pictures = {
        "a.png": picture,
        "again.jpg": picture,
        "brighter.png": 1.1 * picture + 15,
        "darker.png": 255 * (picture / 255) ** 1.4,
        "noisy.png": rng.normal(picture, 4),
        "smaller.png": np.asarray(Image.fromarray(picture).reduce(2)),
    }
    assert kept(tmp_path, pictures) == {"a.png"}


def test_distinct_images_all_stay(tmp_path, rng):
    lighting = np.add.outer(np.linspace(40, 120, 256), np.linspace(0, 80, 256))
    pictures = {"black.png": 0 * lighting, "grey.png": 0 * lighting + 99}
    for name in ("camera", "brick", "grass", "moon"):
        for top in (0, 256):
            part = getattr(data, name)()[top : top + 256, :256]
            pictures[f"{name}{top}.png"] = part
            pictures[f"lit-{name}{top}.png"] = lighting + 0.15 * part.T
    pictures |= {f"noise{i}.png": rng.normal(lighting, 3) for i in range(3)}
    assert kept(tmp_path, pictures) == set(pictures)


@pytest.mark.parametrize(("classes", "noise"), [(6, 0.002), (10, 0.05), (30, 0.01)])
def test_every_class_of_signals_is_on_both_sides(tmp_path, rng, classes, noise):
    centres = rng.standard_normal((classes, 32))
    rows = centres[np.arange(3000) % classes] + noise * rng.standard_normal((3000, 32))
    np.save(tmp_path / "rows.npy", rows)
    found = open_data(tmp_path / "rows.npy", None, None, print).signals(3000, 3000, (8, 8), rng)
    for side in (found.train, found.test):
        assert len(set((side @ centres.T).argmax(axis=1))) == classes

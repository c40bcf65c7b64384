"""Files of signals that are read a part at a time, and runs that resume."""

import json
import pickle
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.spatial.distance import cdist

import dlbench
from conftest import invoke
from dlbench.data import streamed_split


def save_tensors(path, **tensors):
    """Written from the format's description. A tensor is (its type's name, its array)."""
    header, start = {"__metadata__": {"by": "a test"}}, 0
    for name, (kind, x) in tensors.items():
        header[name] = {"dtype": kind, "shape": x.shape, "data_offsets": [start, start + x.nbytes]}
        start += x.nbytes
    text = json.dumps(header).encode()
    values = b"".join(x.tobytes() for _, x in tensors.values())
    path.write_bytes(len(text).to_bytes(8, "little") + text + values)


@pytest.fixture
def signals(rng):
    return rng.laplace(size=(900, 12)).astype(np.float16)


@pytest.fixture
def shards(tmp_path, signals):
    (folder := tmp_path / "shards").mkdir()
    np.save(folder / "0.npy", signals[:300])
    np.save(folder / "1.npy", signals[:0])
    ids = "I64", np.ones((50, 10), int)
    save_tensors(folder / "2.safetensors", ids=ids, x=("F16", signals[300:800].reshape(50, 10, 12)))
    np.save(folder / "3.npy", signals[800:])
    (folder / "notes.json").write_text("{}")
    return folder


def test_any_rows_of_shards_are_those_of_the_array(shards, signals, rng):
    rows = pickle.loads(pickle.dumps(dlbench.open_rows(shards)))
    assert (rows.shape, rows.dtype) == (signals.shape, np.float16)
    for index in (
        slice(None),
        slice(290, 810),
        slice(None, None, -7),
        slice(0),
        rng.choice(900, 999),
    ):
        assert_array_equal(rows[index], signals[index])
    for _ in range(20):
        a, b, c, d = np.sort(rng.choice(901, 4, replace=False)).tolist()
        part, expected = rows.only(range(a, b), range(c, d)), signals[np.r_[a:b, c:d]]
        assert_array_equal(part, expected)
        assert_array_equal(part.only(range(1, len(part))), expected[1:])
    with pytest.raises(IndexError):
        rows[np.array([900])]
    with pytest.raises(TypeError):
        list(rows)


@pytest.mark.parametrize("kind", ["bfloat16", "float16", "float32", "float64"])
def test_it_reads_what_the_safetensors_library_writes(tmp_path, kind):
    writer, torch = pytest.importorskip("safetensors.torch"), pytest.importorskip("torch")
    tensor = torch.linspace(-9, 9, 105).reshape(5, 7, 3).to(getattr(torch, kind))
    writer.save_file({"a": tensor, "b": -tensor}, tmp_path / "x.safetensors")
    assert_array_equal(dlbench.open_rows(tmp_path, "b"), -tensor.double().reshape(35, 3))
    with pytest.raises(dlbench.InputError, match="it holds a, b; choose one"):
        dlbench.open_rows(tmp_path)


def test_the_digest_follows_the_values_and_not_the_files(shards, signals, tmp_path):
    np.save(path := tmp_path / "whole.npy", signals.astype(">f2"))
    assert dlbench.open_rows(path).digest() == dlbench.open_rows(shards).digest()
    signals[-1, -1] += 1
    np.save(path, signals)
    assert dlbench.open_rows(path).digest() != dlbench.open_rows(shards).digest()


@pytest.mark.parametrize("name", ["3.npy", "2.safetensors"])
@pytest.mark.parametrize("kept", [0, 5, 40, -1])
def test_a_torn_shard_is_named(shards, tmp_path, name, kept):
    (shards / name).write_bytes((shards / name).read_bytes()[:kept])
    for data in shards, shards / name:
        done = invoke("learn", data, "-o", tmp_path / "out.npz")
        assert done.exit_code == 1 and name in done.output and "cut short" in done.output


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((5, 11), "e"), "must be alike.*11 features"),
        (np.ones((5, 12), "f"), "must be alike.*float32"),
        (np.ones(5, "e"), "must be a matrix"),
        (np.ones((5, 12), "e", order="F"), "by columns"),
        (np.full((5, 12), None), "pickled"),
        (np.float16([[1] * 12, [1] * 11 + [np.inf]]), r"4.npy: signals\[1, 11\] is NaN or inf"),
    ],
)
def test_an_unfit_shard_is_named(shards, array, message):
    np.save(shards / "4.npy", array)
    with pytest.raises(dlbench.InputError, match=message):
        dlbench.open_rows(shards)


def test_a_file_that_changes_is_not_read(shards, signals):
    rows = dlbench.open_rows(shards)
    np.save(shards / "3.npy", signals)
    with pytest.raises(dlbench.InputError, match=r"3\.npy has changed"):
        rows[:]


@pytest.mark.parametrize("name", ["mini-batch", "ak-svd"])
def test_shards_teach_what_the_array_does(shards, signals, name, monkeypatch):
    monkeypatch.setattr("dlbench_plugins.online.stream.POOL_BYTES", 60_000)
    given = {"n_atoms": 16, "sparsity": 2, "iterations": 3}
    found, expected = (
        dlbench.learn(x, name, **given) for x in (dlbench.open_rows(shards), signals)
    )
    assert_array_equal(found.atoms, expected.atoms)


def test_no_held_out_row_is_trained_on(tmp_path, signals, rng):
    signals[::3] = signals[rng.choice(30, 300)]
    np.save(tmp_path / "x.npy", signals)
    train, test = streamed_split.split(dlbench.open_rows(tmp_path), None, 200, rng)
    assert len(train) == 700 and 100 < len(test) < 150
    assert not {*map(bytes, train[:])} & {*map(bytes, test)}


def test_near_copies_are_not_held_out(tmp_path, rng):
    twins = np.tile(rng.standard_normal((500, 20)), (4, 1)) + 1e-5 * rng.standard_normal((2000, 20))
    np.save(
        tmp_path / "x.npy", 1000 + np.c_[twins, rng.standard_normal((2000, 20))].reshape(-1, 20)
    )
    train, test = streamed_split.split(dlbench.open_rows(tmp_path), None, 400, rng)
    assert 190 <= len(test) <= 210 and cdist(test, train[:]).min() > 1


def test_a_smaller_training_set_comes_from_every_shard(tmp_path, rng):
    for number in range(4):
        np.save(tmp_path / f"{number}.npy", number + 0.1 * rng.random((2000, 9)))
    train, _ = streamed_split.split(dlbench.open_rows(tmp_path), 1500, 80, rng)
    assert len(train) == 1500 and np.bincount(train[:][:, 0].astype(int), minlength=4).min() > 250


def test_a_picture_among_shards_does_not_take_their_place(shards, tmp_path):
    Image.new("L", (40, 40)).save(shards / "loss.png")
    line = "learn", shards, "-o", tmp_path / "out.npz", "--set", "iterations=1"
    assert "Pass --signals-in rows" in (done := invoke(*line)).output and done.exit_code == 1
    assert "Read 900 signals" in invoke(*line, "--signals-in", "rows").output


def test_neither_a_run_nor_its_parcels_hold_the_file(tmp_path, rng, no_report, monkeypatch):
    from dlbench.harness.parcel import Packer

    np.save(path := tmp_path / "x.npy", rng.standard_normal((1_500_000, 32), "f").astype("e"))
    parcels, pack = [], Packer.pack
    monkeypatch.setattr(Packer, "pack", lambda *x: parcels.append(pack(*x)) or parcels[-1])
    settings = {"n_atoms": 8, "iterations": 2, "sparsity": 2, "n_test": 256}
    chosen = {"tasks": "reconstruction", "algorithms": "mini-batch", "device": "cpu"}
    tracemalloc.start()
    table = dlbench.run("activations", tmp_path / "out", data=path, settings=settings, **chosen)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table["n_train"].tolist() == [1_500_000 - 256] and table["fvu"].between(0.5, 1).all()
    assert peak < path.stat().st_size / 2 and len(parcels[0].content) < 100_000


class Stop(Exception):
    pass


def learn_until(count, *arguments, **options):
    def progress():
        if next(counter) == count:
            raise Stop

    counter = iter(range(10**6))
    with suppress(Stop):
        dlbench.learn(*arguments, progress=progress, **options)


@pytest.mark.parametrize("kind", ["pools", "rivals", "mask", "penalty", "large"])
def test_a_run_that_resumes_ends_as_an_unbroken_one(tmp_path, rng, monkeypatch, kind):
    monkeypatch.setattr("dlbench.api.checkpoints.EVERY_SECONDS", 0)
    signals = rng.laplace(size=(3000, 8)).astype(np.float32)
    given = {"n_atoms": 12, "sparsity": 2, "iterations": 50, "batches": 2, "batch_size": 100}
    if kind == "pools":
        monkeypatch.setattr("dlbench_plugins.online.stream.POOL_BYTES", 1 << 16)
        given |= {"bias": True, "positive": True}
    elif kind in ("rivals", "large"):
        signals += 9
        signals[::300] *= 200
    given |= {"mask": rng.random(signals.shape) < 0.8} if kind == "mask" else {}
    given |= {"penalty": 0.5, "positive_atoms": True} if kind == "penalty" else {}
    for name in ["LARGE_VALUES", "LARGE_FEATURES"] if kind == "large" else []:
        monkeypatch.setattr(f"dlbench_plugins.online.run.{name}", 1)
    expected, path, calls = dlbench.learn(signals, **given), tmp_path / "state.npz", []
    for count in (3, 8, 29, 49):
        learn_until(count, signals, checkpoint=path, **given)
        assert np.load(path)["iteration"] == count
    monkeypatch.setattr("dlbench.api.checkpoints.EVERY_SECONDS", 99)
    found = dlbench.learn(signals, checkpoint=path, progress=lambda: calls.append(1), **given)
    assert_array_equal(found.atoms, expected.atoms)
    assert len(calls) == 50


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path, signals, monkeypatch):
    monkeypatch.setattr("dlbench.api.checkpoints.EVERY_SECONDS", 0)
    given = {"n_atoms": 9, "iterations": 3, "checkpoint": (path := tmp_path / "state.npz")}
    dlbench.learn(signals, **given)
    before = path.read_bytes()
    for data, other, word in [
        (signals[1:], {}, "signals"),
        (signals, {"seed": 1}, "seed"),
        (signals, {"sparsity": 3}, "settings"),
        (signals, {"algorithm": "ak-svd"}, "cannot resume"),
    ]:
        with pytest.raises(dlbench.InputError, match=word):
            dlbench.learn(data, **given, **other)
    assert path.read_bytes() == before
    path.write_bytes(before[:-99])
    with pytest.raises(dlbench.InputError, match="damaged"):
        dlbench.learn(signals, **given)


EAGER = "import dlbench.api.checkpoints as c, dlbench.cli; c.EVERY_SECONDS = 0; dlbench.cli.main()"


def test_the_command_resumes_after_it_is_killed(shards, tmp_path):
    line = [
        "learn",
        shards,
        "--set",
        "n_atoms=16",
        "--set",
        "sparsity=2",
        "--set",
        "iterations=400",
    ]
    out, state = tmp_path / "a.npz", tmp_path / "a.checkpoint.npz"
    with subprocess.Popen([sys.executable, "-c", EAGER, *line, "-o", out]) as process:
        while process.poll() is None and not state.exists():
            time.sleep(0.002)
        process.kill()
    assert not out.exists()
    assert "to resume from" in invoke(*line, "-o", out).output and not state.exists()
    assert invoke(*line, "-o", tmp_path / "b.npz").exit_code == 0
    assert_array_equal(np.load(out)["atoms"], np.load(tmp_path / "b.npz")["atoms"])

"""Recordings, volumes and cubes in files, through the commands."""

import wave

import numpy as np
import pandas as pd
import pytest
import scipy.io
import soundfile
import tifffile
from numpy.testing import assert_array_equal
from scipy.io import wavfile

import dlbench
from conftest import invoke
from dlbench.data.user_data import open_data
from test_shapes import recording, rmse, scene, volume


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_noise(clean, sigma):
    return clean + sigma * np.random.default_rng(0).standard_normal(clean.shape)


def done(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(
    ("subtype", "full"),
    [
        ("PCM_U8", 2**7),
        ("PCM_16", 2**15),
        ("PCM_24", 2**23),
        ("PCM_32", 2**31),
        ("FLOAT", 1),
        ("DOUBLE", 1),
    ],
)
def test_a_wav_file_keeps_its_rate_channels_and_type(subtype, full, channels):
    clean = np.outer(recording() / 10, [1, -0.7][:channels])
    soundfile.write("in.wav", with_noise(clean, 0.03), 22050, subtype)
    done("denoise", "in.wav", "out.wav", "--sigma", 0.03 * full)
    (rate, before), (same, after) = wavfile.read("in.wav"), wavfile.read("out.wav")
    assert (rate, before.dtype, before.shape) == (same, after.dtype, after.shape)
    assert soundfile.info("out.wav").subtype == subtype
    assert rmse(soundfile.read("out.wav", always_2d=True)[0], clean) < 0.012
    done("denoise", "in.wav", "same.wav", "--sigma", 0)
    assert_array_equal(wavfile.read("same.wav")[1], before)


def test_loud_sound_is_clipped_and_does_not_wrap_around():
    loud = np.sign(np.sin(np.arange(5000) / 30)) * 2**23
    samples = with_noise(loud, 2**18).clip(-(2**23), 2**23 - 1).astype("<i4")
    with wave.open("in.wav", "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes(samples.view("u1").reshape(-1, 4)[:, :3].tobytes())
    done("denoise", "in.wav", "out.wav", "--sigma", 2**18)
    assert abs(soundfile.read("out.wav")[0] - loud / 2**23)[1:].max() < 0.2


def test_a_csv_recording_keeps_its_header_and_its_clock():
    clean = np.outer(recording(), [1, -0.5])
    table = pd.DataFrame(with_noise(clean, 0.2), columns=["I (mV)", "II (mV)"])
    table.insert(0, "time", np.arange(len(table)) / 250)
    table.to_csv("in.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    assert "--ignore-column time" in invoke("denoise", "in.csv", "out.csv").output
    line = ["denoise", "in.csv", "out.csv", "--ignore-column", "time"]
    assert "--channel-axis 1 if it is a recording with 2" in invoke(*line).output
    assert "a recording of 6,000 samples, with 2 channels" in done(*line, "--channel-axis", 1)
    found = pd.read_csv("out.csv", sep=";", decimal=",")
    assert list(found) == list(table) and found["time"].equals(table["time"])
    assert rmse(found.iloc[:, 1:].to_numpy(), clean) < 0.09


@pytest.mark.parametrize("name", ["row.csv", "column.csv", "whole.csv", "a.npy", "a.npz", "a.mat"])
def test_one_channel_needs_no_option(name):
    clean = 1000 * recording()
    noisy = with_noise(clean, 200).round()
    np.savetxt("row.csv", noisy[None], delimiter=",")
    np.savetxt("column.csv", noisy)
    pd.Series(noisy.astype(int), name="sample").to_csv("whole.csv", index=False)
    np.save("a.npy", noisy.astype("i2"))
    np.savez("a.npz", ecg=noisy, rate=360)
    scipy.io.savemat("a.mat", {"ecg": noisy, "rate": 360})
    done("denoise", name, "out.npy")
    assert rmse(np.load("out.npy").ravel(), clean) < 80
    assert open_data(name, None, None, print).usual_patch == "64"


@pytest.mark.parametrize("command", ["denoise", "inpaint", "learn", "run"])
@pytest.mark.parametrize("name", ["a.npy", "a.mat"])
def test_an_ambiguous_array_names_the_option(command, name):
    np.save("a.npy", volume())
    scipy.io.savemat("a.mat", {"v": volume()})
    rest = {
        "denoise": [name, "b.npy"],
        "inpaint": [name, "b.npy", "--value", "nan"],
        "learn": [name, "-o", "b.npz"],
        "run": ["--data", name],
    }
    result = invoke(command, *rest[command])
    assert result.exit_code == 1 and "--channel-axis none" in result.output


def test_a_cube_and_a_volume_give_what_python_gives():
    cube, solid = (with_noise(x, 0.2).astype("f4") for x in (scene(), volume()))
    scipy.io.savemat("cube.mat", {"cube": cube, "wavelengths": np.arange(40.0)})
    done("denoise", "cube.mat", "out.mat", "--sigma", 0.2, "--channel-axis", -1)
    expected = dlbench.denoise(cube, 0.2, channel_axis=-1)
    assert_array_equal(scipy.io.loadmat("out.mat")["cube"], expected)
    tifffile.imwrite("cube.tif", cube.transpose(2, 0, 1), photometric="minisblack")
    done("denoise", "cube.tif", "out.tif", "--sigma", 0.2, "--channel-axis", 0)
    assert_array_equal(tifffile.imread("out.tif").transpose(1, 2, 0), expected)
    np.save("solid.npy", np.asfortranarray(solid))
    done("denoise", "solid.npy", "out.npy", "--sigma", 0.2, "--patch", "4x4x4")
    assert_array_equal(np.load("out.npy"), dlbench.denoise(solid, 0.2, channel_axis=None))
    assert_array_equal(np.load("solid.npy"), solid)


def test_a_tiff_stack_is_a_volume_only_when_asked_and_keeps_its_spacing():
    clean = 2000 + 500 * volume()
    about = {"axes": "ZYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite("in.tif", with_noise(clean, 100).astype("u2"), imagej=True, metadata=about)
    assert "--channel-axis none" in done("denoise", "in.tif", "pages.tif", "--sigma", 100)
    done("denoise", "in.tif", "solid.tif", "--sigma", 100, "--channel-axis", "none")
    with tifffile.TiffFile("solid.tif") as file:
        assert file.imagej_metadata["spacing"] == 2.5 and file.asarray().dtype == "u2"
        assert rmse(file.asarray(), clean) < 0.9 * rmse(tifffile.imread("pages.tif"), clean)


def test_a_blank_line_in_one_column_is_a_missing_sample(tmp_path):
    cells = [f"{x:.5f}" for x in recording()]
    (tmp_path / "in.csv").write_text(
        "\n".join(["# at 250 Hz", "mV", *cells[:100], "", "", *cells[102:]])
    )
    assert "line 103 is empty" in invoke("denoise", "in.csv", "out.csv").output
    assert "2 values" in done("inpaint", "in.csv", "out.csv", "--value", "nan")
    assert (tmp_path / "out.csv").read_text().startswith("# at 250 Hz\nmV\n")
    assert rmse(np.loadtxt("out.csv", skiprows=2), recording()) < 0.01


def test_a_dropped_lead_is_filled_from_an_intact_one():
    clean, known = np.outer(recording(), [1, -2]) + np.array([0, 50]), np.ones((6000, 2), bool)
    known[2000:3000, 0] = False
    assert rmse(dlbench.inpaint(clean * known, known, channel_axis=-1), clean) < 1e-3


def test_gaps_in_a_recording_and_a_volume_are_filled(rng):
    clean, lost = np.outer(recording(), [1, 2]), rng.random((6000, 2)) < 0.2
    pd.DataFrame(np.where(lost, np.nan, clean), columns=["a", "b"]).to_csv("in.csv", index=False)
    done("inpaint", "in.csv", "out.csv", "--value", "nan", "--channel-axis", -1)
    assert rmse(pd.read_csv("out.csv").to_numpy(), clean) < 0.03

    sound = (3000 * recording()).astype("i2")
    wavfile.write("in.wav", 8000, np.where(lost[:, 0], 0, sound).astype("i2"))
    np.save("lost.npy", lost[:, 0])
    done("inpaint", "in.wav", "out.wav", "--missing", "lost.npy")
    found = wavfile.read("out.wav")[1]
    assert (found == sound)[~lost[:, 0]].all() and rmse(found, 1.0 * sound) < 90

    known = rng.random(volume().shape) < 0.5
    tifffile.imwrite("in.tif", (volume() * known).astype("f4"), photometric="minisblack")
    tifffile.imwrite("known.tif", known.astype("u1") * 255, photometric="minisblack")
    done("inpaint", "in.tif", "out.tif", "--known", "known.tif", "--channel-axis", "none")
    assert rmse(tifffile.imread("out.tif"), volume()) < 0.06


@pytest.mark.parametrize(
    ("name", "options", "patch", "features"),
    [
        ("a.wav", [], None, 64),
        ("sounds", ["--patch", 48], None, 48),
        ("two.npy", ["--patch", 32], None, 32),
        ("solid.npy", ["--channel-axis", "none"], None, 64),
        ("solid.npy", ["--patch", "2x3x4"], "2x3x4", 24),
    ],
)
def test_learning_and_benchmarks_cut_their_own_patches(
    tmp_path, name, options, patch, features, no_report
):
    (tmp_path / "sounds").mkdir()
    for path in ("a.wav", "sounds/a.wav", "sounds/copy.wav"):
        wavfile.write(path, 8000, (128 + 15 * recording()).astype("u1"))
    np.save("two.npy", np.outer([1, 2], recording()))
    np.save("solid.npy", volume())
    done("learn", name, "-o", "d.npz", "--set", "n_atoms=32", "--set", "iterations=3", *options)
    assert dlbench.load_dictionary("d.npz").shape == (32, features)
    done("run", "--quick", "--data", name, "--algorithm", "1onb", "--out", "out", *options)
    table = dlbench.load_results("out").query("task == 'representation'")
    assert list(table["n_features"]) == [features] and (table["rmse"] < table["data_rms"]).all()
    if patch:
        done("denoise", name, "b.npy", "--sigma", 0.1, "--dictionary", "d.npz", "--patch", patch)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (["empty.wav", "b.wav"], "empty.wav cannot be read"),
        (["silent.wav", "b.wav"], "no recording"),
        (["a.wav", "b.png"], "only as one of .wav"),
        (["a.wav", "a.wav"], "never overwritten"),
        (["a.wav", "b.wav", "--patch", "8x8"], "does not suit the recording"),
        (["a.wav", "b.wav", "--patch", "8,8"], "should look like"),
        (["nan.npy", "b.npy"], "nan.npy"),
        (["objects.npy", "b.npy"], "objects.npy cannot be read"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tmp_path, line, message):
    (tmp_path / "empty.wav").touch()
    wavfile.write("silent.wav", 8000, np.zeros(0, "i2"))
    wavfile.write("a.wav", 8000, recording().astype("f4"))
    np.save("nan.npy", np.append(recording(), np.nan))
    np.save("objects.npy", np.array([{}, {}]))
    result = invoke("denoise", *line)
    assert result.exit_code and message in result.output and not list(tmp_path.glob("b.*"))

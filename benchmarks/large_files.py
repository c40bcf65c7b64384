"""Time and peak memory of `dlbench denoise` on long recordings and on volumes.

python benchmarks/large_files.py [MINUTES] [SIDE] [CHANNELS] denoises sound of that length and a
cube of that side, and each at an eighth of the size. It needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

RATE = 44_100


def write_sound(path: Path, minutes: float, channels: int) -> None:
    """Plucked notes in white noise of deviation 300, as 16-bit samples."""
    rng, times = np.random.default_rng(0), np.arange(RATE // 2)[:, None] / RATE
    with soundfile.SoundFile(path, "w", RATE, channels, "PCM_16") as file:
        for _ in range(round(120 * minutes)):
            pitches = 220 * 2 ** (rng.integers(24, size=channels) / 12)
            note = sum(np.sin(2 * np.pi * k * pitches * times) / k for k in range(1, 6))
            noise = 300 * rng.standard_normal(note.shape)
            file.write((4000 * np.exp(-4 * times) * note + noise).astype(np.int16))


def write_volume(path: Path, side: int) -> None:
    """Curved layers in white noise of deviation 0.2, as float32."""
    x, y, z = np.ogrid[:side, :side, :side]
    layers = np.tanh(3 * np.sin(z / 4 + np.sin(x / 17) + 2 * np.cos(y / 23)))
    np.save(path, (layers + np.random.default_rng(0).normal(0, 0.2, layers.shape)).astype("f4"))


def measure(title: str, source: Path, *options: str) -> None:
    line = [sys.executable, "-m", "dlbench", "denoise", source, source.with_stem("out"), *options]
    start, process = time.perf_counter(), subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"dlbench failed on {title}"
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"| {title} | {time.perf_counter() - start:.0f} s | {peak:.2f} GB |", flush=True)


def main(minutes: float = 60, side: float = 256, channels: float = 1) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sound, volume = Path(scratch, "in.wav"), Path(scratch, "in.npy")
        for own in (int(side) // 2, int(side)) if side else ():
            write_volume(volume, own)
            measure(f"{own}x{own}x{own}", volume, "--sigma", "0.2", "--channel-axis", "none")
        for length in (minutes / 8, minutes) if minutes else ():
            write_sound(sound, length, int(channels))
            measure(f"{length:g} minutes", sound, "--sigma", "300")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

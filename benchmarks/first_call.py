"""How long first calls take, with nothing compiled, as a Markdown table.

Run `python benchmarks/first_call.py [PYTHON]...`. Each PYTHON is an interpreter with some version
of dlbench, and gets a row; by default it is this one. `--quick` also runs any peers that are there.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

CALLS = """
import time
marks = [time.perf_counter()]
import numpy as np, dlbench
rng = np.random.default_rng(0)
signals, atoms = (rng.standard_normal((rows, 64), np.float32) for rows in (5000, 256))
for call in (
    lambda: dlbench.encode(signals, atoms, 8),
    lambda: dlbench.encode(np.float64(signals), np.float64(atoms), 8),
    lambda: dlbench.encode(signals[:2], atoms, 8),
    lambda: dlbench.denoise(100 + 20 * signals[:64], 20),
):
    call()
    marks.append(time.perf_counter())
print(*np.diff(marks))
"""


def uncompiled(*command: str) -> tuple[str, float]:
    """The output of a command that starts with an empty cache, and its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        environment, start = os.environ | {"NUMBA_CACHE_DIR": folder}, time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return done.stdout.decode(), time.perf_counter() - start


if __name__ == "__main__":
    print("| `encode` | then in float64 | then on two signals | then `denoise` | `run --quick` |")
    print("|--:|--:|--:|--:|--:|")
    for python in sys.argv[1:] or [sys.executable]:
        runs = [map(float, uncompiled(python, "-c", CALLS)[0].split()) for _ in range(3)]
        seconds = [statistics.median(times) for times in zip(*runs, strict=True)]
        seconds.append(uncompiled(python, "-m", "dlbench", "run", "--quick")[1])
        print("|", " | ".join(f"{x:.1f} s" for x in seconds), "|", flush=True)

"""Learners, denoisers and commands at odd sizes, and the harness's own share of a run.

Run `python benchmarks/sizes.py [learners | images | commands | overhead]...` in a clone with the
`peers` extra; `overhead` does not need it.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from common import error, main, patches, product_seconds, reference, timed
from PIL import Image

import dlbench
from dlbench.core import parameters
from dlbench.plugin import registry
from dlbench_datasets.photos import Photos

SIZES = [
    (301, 3, 21, 2, np.float64),
    (100_003, 5, 77, 3, np.float32),
    (5003, 13, 361, 11, np.float64),
    (6007, 27, 1521, 24, np.float32),
]
ITERATIONS = 4
PEERS = {"ak-svd": "aksvd", "pak-svd": "aksvd", "k-svd": "ksvd"}


def _peer(name: str, y: Any, sizes: dict[str, Any]) -> Any:
    """A call that gives the rival's dictionary for the same work, where there is one."""
    s, rng = sizes["sparsity"], np.random.default_rng(0)
    if name in PEERS:
        options = parameters.accepted(registry.find(dlbench.Learner, "dictlearn"), sizes)
        return lambda: dlbench.learn(np.float64(y), "dictlearn", update=PEERS[name], **options)
    if name == "1onb":
        return lambda: dlbench.UnionOfBases(reference.one_basis(y, s, sizes["rounds"])[None])
    if name in ("sbo", "p-sbo"):
        return lambda: dlbench.UnionOfBases(reference.sbo(y, 7, s, sizes["rounds"], rng))
    return None


def learners() -> None:
    """Each cell: our time, that over four bare products Y D^T, and the peer's time over ours."""
    found = registry.built_in().all(dlbench.Learner)
    for name in [x for x, cls in found.items() if not cls.requires and not cls.uses_external]:
        cells = []
        for m, side, n, s, dtype in SIZES:
            y = patches(m, side, dtype)[0]
            sizes = {"n_atoms": n, "sparsity": s, "iterations": ITERATIONS, "rounds": ITERATIONS}
            settings = parameters.accepted(found[name], sizes | {"n_bases": 7, "batches": 1})
            learned, ours = timed(partial(dlbench.learn, y, name, **settings), 9, 0.5)
            limit = ITERATIONS * product_seconds(y, learned.atoms)
            cells.append(f"{ours * 1e3:,.{int(ours < 0.01)}f} ms, {ours / limit:.2g}")
            if peer := _peer(name, y, sizes):
                rival, theirs = timed(peer, 9, 0.5)
                ratio = error(y, learned, s) / error(y, rival, s)
                cells[-1] += f", **{theirs / ours:.1f}x** (RMSE {ratio - 1:+.0%})"
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


def _noisy(height: int, width: int) -> tuple[Any, Any]:
    photo = 255 * Photos().images()["astronaut"][100:, 150:]
    clean = np.pad(photo, [(0, height), (0, width)], "symmetric")[:height, :width]
    return clean, np.float32(clean + 20 * np.random.default_rng(0).standard_normal(clean.shape))


def images() -> None:
    """Time and PSNR at sigma 20. bm3d is left out past a megapixel."""
    import bm3d

    calls = {
        name: partial(dlbench.denoise, sigma=20, algorithm=name)
        for name in ("grouped", "elad-aharon", "ak-svd")
    } | {"bm3d": lambda noisy: 255 * bm3d.bm3d(noisy / 255, 20 / 255)}
    for shape in (32, 32), (97, 131), (767, 1023), (3000, 4000):
        (clean, noisy), cells = _noisy(*shape), []
        for name in list(calls)[: 4 if noisy.size < 1e6 else 3]:
            result, seconds = timed(partial(calls[name], noisy), 9, 1)
            psnr = 20 * np.log10(255 / reference.rmse(clean, result))
            cells.append(f"{seconds:.3g} s, {psnr:.2f} dB")
        print("| {}x{} |".format(*shape), " | ".join(cells), "|", flush=True)


def commands() -> None:
    """Whole commands, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in ("small", (32, 32)), ("large", (767, 1023)):
            Image.fromarray(np.uint8(_noisy(*shape)[1].clip(0, 255))).save(f"{folder}/{name}.png")
        np.save(f"{folder}/signals.npy", patches(100_003)[0])
        for line in (
            "--help",
            "list",
            "denoise small.png out.png",
            "denoise large.png out.png",
            "learn signals.npy -o atoms.npz",
            "check ak-svd",
        ):
            command = [sys.executable, "-m", "dlbench", *line.split()]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            print(f"| `dlbench {line}` | {timed(run, 3)[1]:.2f} s |", flush=True)


def overhead() -> None:
    """`dlbench run --all --fresh`, split by what the worker says that it is doing."""
    from dlbench.cli import main as dlbench_main
    from dlbench.harness import worker

    listen, since, inside = worker._listen, None, 0.0

    def tap(stream: Any, messages: Any) -> None:
        def put(message: Any) -> None:
            nonlocal since, inside
            inside += time.time() - since if since else 0
            since = time.time() if message == "running" else None
            messages.put(message)

        listen(stream, SimpleNamespace(put=put))

    worker._listen, out = tap, Path("results", "runs", "all")
    start = time.time() - time.process_time()  # imports count too
    dlbench_main(["run", "--all", "--fresh", "--out", str(out)], standalone_mode=False)
    wall, table = time.time() - start, dlbench.load_results(out)
    own = table["learn_seconds"].sum() - table["external_seconds"].sum()
    print(
        f"{wall:.0f} s in all. Outside the cases: {1 - inside / wall:.1%}. On the cases' clocks, "
        f"without warm-up, repeats and scoring: {(own + table['encode_seconds'].sum()) / wall:.1%}."
    )


if __name__ == "__main__":
    main(learners, images, commands, overhead)

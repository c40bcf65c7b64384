from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .npz file to write.",
)
@click.option("--algorithm", metavar="NAME", help="[default: mini-batch]")
@click.option("--patch-size", type=click.IntRange(2, 64), help="Short for --patch NxN.")
@click.option(
    "--n-patches",
    type=click.IntRange(1, 1 << 24),
    default=100_000,
    show_default=True,
    help="How many patches are cut, where DATA is not signals.",
)
@options.reading
@options.table
@options.one_algorithm
def learn(
    data: Path,
    out: Path,
    algorithm: str | None,
    patch: str | None,
    patch_size: int | None,
    channel_axis: Any,
    n_patches: int,
    variable: str | None,
    signals_in: str | None,
    header: bool | None,
    ignore_columns: tuple[str, ...],
    keep_columns: bool,
    settings: dict[str, str],
    **common: Any,
) -> None:
    """Learn a dictionary from DATA, and save it with a picture of its atoms.

    DATA is an image or a recording, or a folder of them. A .npy, .npz, .mat or .csv file holds
    signals or, with --channel-axis, one array to cut patches from. A .safetensors file, or a folder
    of .npy or .safetensors shards, holds signals too, and may be larger than memory.

    A long run of the default learner saves its state beside the output. If it is stopped, the same
    command goes on from there.
    """
    import numpy as np

    from dlbench.api import encoding, learning
    from dlbench.data.mosaics import save_mosaic
    from dlbench.data.user_data import SignalFile, open_data

    from . import terminal

    picture = out.with_suffix(".atoms.png")
    if out.suffix.lower() != ".npz":
        raise click.BadParameter("the name must end in .npz.", param_hint="--out")
    if options.same_file(data, out) or options.same_file(data, picture):
        raise click.BadParameter(f"it would overwrite the input, {data}.", param_hint="--out")
    learner = learning.make_learner(algorithm or learning.DEFAULT_LEARNER, None, **settings)
    out.parent.mkdir(parents=True, exist_ok=True)
    source = open_data(
        data,
        variable,
        signals_in,
        options.notify,
        header=header,
        ignore_columns=ignore_columns,
        keep_columns=keep_columns,
        channel_axis=channel_axis,
        patch_sides=len(options.sides_of(patch)),
    )
    if isinstance(source, SignalFile):
        signals, shape = source.rows, source.patch_shape
    else:
        square = patch_size and f"{patch_size}x{patch_size}"
        shape = options.sides_of(patch or square or source.usual_patch or "8x8")
        signals = source.draw(n_patches, shape, np.random.default_rng(common["seed"]))
    checkpoint = out.with_suffix(".checkpoint.npz") if learner.resumes else None
    if checkpoint and checkpoint.exists():
        options.notify(f"Found {checkpoint} to resume from.")
    with terminal.progress_bar() as bar:
        line = bar.add_task(learner.name, total=getattr(learner, "iterations", None))
        dictionary = learning.learn(
            signals,
            learner,
            patch_shape=shape,
            checkpoint=checkpoint,
            progress=lambda: bar.advance(line),
            **common,
        )
    dictionary.save(out)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    save_mosaic(dictionary, shape, picture)
    most = min(10_000, (1 << 33) // dictionary.atoms.size + 1)  # so that coding them is quick
    sample = np.asarray(signals[:: len(signals) // most + 1])
    sparsity = getattr(learner, "sparsity", min(8, *dictionary.shape))
    positive = "positive" in learner.goals and getattr(learner, "positive", False)
    codes = encoding.encode(sample, dictionary, sparsity, positive=positive)
    error = np.sqrt(np.mean((sample - dictionary.decode(codes)) ** 2))
    click.echo(
        f"Wrote {dictionary.shape[0]} atoms to {out}, and a sample of them to {picture}. Training "
        f"RMSE at sparsity {sparsity}: {error:.4g}"
    )

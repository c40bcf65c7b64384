from __future__ import annotations

import click


@click.command("compile")
@click.option(
    "--jobs",
    type=click.IntRange(1, 61),
    help="How many processes compile at once. By default, one for each core, up to 16.",
)
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float64"]),
    help="Compile only for this precision. The other is then compiled when it is needed.",
)
def compile_kernels(jobs: int | None, dtype: str | None) -> None:
    """Compile the CPU kernels now, so that no later call has to wait for them."""
    from dlbench.harness import precompile
    from dlbench.kernels import threads
    from dlbench.kernels.simd.cache import writable_folder

    from .terminal import progress_bar

    if (folder := writable_folder(threads.__file__)) is None:
        raise click.ClickException("There is nowhere to keep the kernels; set NUMBA_CACHE_DIR.")
    rehearsals = precompile.rehearsals([dtype] if dtype else ["float32", "float64"])
    with progress_bar() as bar:
        task = bar.add_task("", total=len(rehearsals))
        for name, error in precompile.perform(rehearsals, jobs or min(threads.usable_cores(), 16)):
            if error:
                raise click.ClickException(f"Compiling {name} failed: {error}")
            bar.update(task, advance=1, description=name)
    place = f"under {folder.parents[1]}" if folder.name == "__pycache__" else f"in {folder}"
    click.echo(f"The kernels are compiled, and kept {place}.")

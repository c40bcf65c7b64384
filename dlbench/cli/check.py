from __future__ import annotations

from typing import Any

import click


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME|FILE.py]...")
@click.option(
    "--device",
    type=click.Choice(["cpu", "gpu"]),
    default="cpu",
    help="With gpu, and no names, compare each GPU primitive with the CPU's, and print a report.",
)
def check(names: tuple[str, ...], device: str) -> None:
    """Test that a plugin keeps the promises that fair results rest on, or that the GPU works."""
    if bool(names) == (device == "gpu"):
        raise click.UsageError("Give either the plugins to check, or --device gpu.")
    raise SystemExit(int(_plugins_fail(names) if names else _gpu_fails()))


def _plugins_fail(names: tuple[str, ...]) -> bool:
    from dlbench.core.interfaces import Plugin
    from dlbench.plugin import conformance, unpackaged

    failed = False
    with unpackaged.session() as plugins:
        chosen: list[Any] = []
        for name in names:
            is_file = name.endswith(".py")
            chosen += unpackaged.admit(name, plugins) if is_file else [plugins.find(Plugin, name)]
        for cls in chosen:
            click.secho(cls.name, bold=True)
            for finding in conformance.findings(cls):
                click.secho(str(finding), fg="red" if finding.problem else None)
                failed |= bool(finding.problem)
    return failed


def _gpu_fails() -> bool:
    import platform

    from dlbench import __version__
    from dlbench.core import devices
    from dlbench.core.errors import describe

    devices.check_device("gpu", devices.setup_problem)
    from dlbench.kernels.gpu import proofs, proven

    system = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    for label, value in ({"dlbench": __version__, "Python": system} | proven.card()).items():
        click.echo(f"{label:20}{value}")
    click.echo(f"\n{'difference from CPU':20}{'float32':16}float64")
    failed = False
    for name in proofs.NAMES:
        cells = []
        for dtype, tolerance in proofs.TOLERANCE.items():
            try:
                found = proven.verdicts().prove(name, dtype)
                cells.append(f"{found:<8.1e}{'ok' if found <= tolerance else 'FAILED'}")
            except Exception as error:  # the report is for just such cases
                cells.append(f"FAILED: {describe(error)} ")
        fails = any("FAILED" in cell for cell in cells)
        click.secho(f"{name:20}{cells[0]:16}{cells[1]}", fg="red" if fails else None)
        failed |= fails
    click.echo("\nThe GPU cannot be used." if failed else "\nThe GPU agrees with the CPU.")
    return failed

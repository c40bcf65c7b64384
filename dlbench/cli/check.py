from __future__ import annotations

from typing import Any

import click


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME|FILE.py...")
def check(names: tuple[str, ...]) -> None:
    """Test that a plugin keeps the promises that fair results rest on."""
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
    raise SystemExit(int(failed))

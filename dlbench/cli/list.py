from __future__ import annotations

import importlib.util
import textwrap
from typing import Any

import click


def _entry(name: str, summary: str, details: dict[str, str]) -> None:
    click.echo(f"  {click.style(f'{name:<16}', bold=True)} {summary}")
    for label, text in details.items():
        if text:
            line = textwrap.fill(
                text,
                100,
                initial_indent=f"{'':19}{label}: ",
                subsequent_indent=" " * 21,
                break_on_hyphens=False,
            )
            click.secho(line, fg="yellow" if label == "unavailable" else None)


def _plugin(cls: Any) -> None:
    from dlbench.core import docstrings, parameters

    gpu = "gpu" if importlib.util.find_spec("cupy") else "gpu (needs the cuda12 or cuda13 extra)"
    details = {
        "parameters": parameters.show(parameters.defaults(cls)),
        "devices": ", ".join(getattr(cls, "devices", ())).replace("gpu", gpu),
        "source": cls.reference,
        "licence": cls.licence,
        "unavailable": cls.unavailable(),
    }
    _entry(cls.name, docstrings.description(cls).partition("\n")[0], details)


def _in_full(cls: Any) -> None:
    """The plugin's whole docstring, and what each of its parameters means."""
    from dlbench.core import docstrings, parameters

    _plugin(cls)
    if rest := docstrings.description(cls).partition("\n")[2].strip():
        click.echo("\n" + textwrap.indent(rest, "    "))
    meanings = docstrings.of_attributes(cls)
    for name, default in parameters.defaults(cls).items():
        click.secho(f"\n    {parameters.show({name: default})}", bold=True)
        click.echo(textwrap.indent(meanings.get(name, ""), "        "))


@click.command("list")
@click.argument("names", nargs=-1, metavar="[NAME]...")
def list_plugins(names: tuple[str, ...]) -> None:
    """Show the plugins and suites, and why any is unavailable. NAME explains one in full."""
    from dlbench.core.interfaces import Plugin
    from dlbench.harness import suite
    from dlbench.plugin import registry

    plugins = registry.installed()
    if names:
        for name in names:
            _in_full(plugins.find(Plugin, name))
        return
    for kind in registry.HOOKS.values():
        if members := plugins.all(kind):
            click.secho(f"\n{kind.__name__}s", bold=True, underline=True)
        for cls in members.values():
            _plugin(cls)
    click.secho("\nSuites", bold=True, underline=True)
    for name in suite.built_in():
        _entry(name, suite.load(name).title, {})
    if plugins.broken:
        click.secho("\nBroken plugins", bold=True, fg="red")
    for name, reason in plugins.broken.items():
        _entry(name, f"broken: {reason}", {})

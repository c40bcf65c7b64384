"""The command line. A command imports what it needs only when it runs, so that help is quick."""

from __future__ import annotations

from typing import Any

import click

from dlbench import __version__
from dlbench.core.errors import InputError

from .check import check
from .compare import compare
from .compile import compile_kernels
from .denoise import denoise
from .history import history
from .inpaint import inpaint
from .learn import learn
from .lend_packages import lend_packages
from .list import list_plugins
from .new_plugin import new_plugin
from .report import report
from .run import run


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dlbench")
def main() -> None:
    """Compare dictionary learners fairly. Start with `dlbench run --all`."""


for command in (
    run,
    list_plugins,
    report,
    compare,
    history,
    check,
    compile_kernels,
    new_plugin,
    lend_packages,
    learn,
    denoise,
    inpaint,
):
    main.add_command(command)

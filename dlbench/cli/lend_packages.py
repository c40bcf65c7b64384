from __future__ import annotations

import site
from pathlib import Path

import click


@click.command("lend-packages", hidden=True)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def lend_packages(folder: Path) -> None:
    """Let the Python whose site-packages is FOLDER import what this one can, after its own.

    A generated plugin's asv.conf.json calls this. So asv's environment needs no path to dlbench
    and no second copy of it, and finds its kernels already compiled.
    """
    own = [
        *([site.getusersitepackages()] if site.ENABLE_USER_SITE else []),
        *site.getsitepackages(),
    ]
    lines = [f"import site; site.addsitedir({path!a})\n" for path in own]
    (folder / "dlbench-lent.pth").write_text("".join(lines))

"""Finding a user's files in a folder."""

from __future__ import annotations

from pathlib import Path


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files of these types at any depth, apart from hidden ones and our pictures of atoms."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes
        and path.is_file()
        and not path.name.endswith(".atoms.png")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]

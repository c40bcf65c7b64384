"""The output folder. It has one writer at a time, and never loses a file that is the user's.

`.dlbench/written` lists the digest of everything that was written under each name. A line is added
before its file appears, so even a killed run leaves no file that is not listed.
"""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import filelock

from dlbench.core.atomic_files import replacing
from dlbench.core.errors import InputError
from dlbench.plugin.file_reads import content

from . import recognition


class Folder:
    """Writes an output folder. Use it as a context manager, and name files by relative paths.

    The paths use forward slashes on every system.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._own = self.path / ".dlbench"
        self._lock: filelock.BaseFileLock | None = None
        self._written: defaultdict[str, set[str | None]] = defaultdict(set)
        self._recognised: set[tuple[str, str | None]] = set()

    def __enter__(self) -> Self:
        if self._own.is_dir():  # otherwise `reserve` locks it, so a mistake creates nothing
            self._take()
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock:
            self._lock.release()

    def _take(self) -> None:
        """Lock the folder, and load the list of what has been written to it."""
        self._own.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._own / "lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"Another dlbench command is writing to {self.path}. Wait for it to end, or choose "
                "another folder with --out."
            ) from None
        self._lock = lock
        if (self._own / "written").is_file():
            for line in (self._own / "written").read_text("utf-8", "replace").splitlines():
                digest, _, name = line.partition(" ")
                self._written[name].add(digest)

    def reserve(self, names: Iterable[str]) -> None:
        """Lock the folder, and raise unless all of these files can be written."""
        names = list(dict.fromkeys(names))
        if not self._lock:
            if not self._own.is_dir():
                self._check(names)  # so that a refusal leaves a user's folder as it was
            self._take()
        self._check(names)

    def _check(self, names: list[str]) -> None:
        parents = {parent for name in names for parent in Path(name).parents}
        paths = [self.path / parent for parent in parents]
        blocking = [path for path in paths if os.path.lexists(path) and not path.is_dir()]
        blocking += [self.path / name for name in names if not self._is_free(name)]
        if blocking:
            shown = ", ".join(map(str, blocking[:10]))
            if len(blocking) > 10:
                shown += f" and {len(blocking) - 10} more"
            raise InputError(
                f"dlbench will not overwrite what it did not write, or was edited since: {shown}. "
                "Move, rename or delete that, or choose another folder with --out."
            )

    def is_unchanged(self, name: str) -> bool:
        """Whether the file is there, just as dlbench wrote it."""
        return name in self._written and content(self.path / name) in self._written[name]

    def _is_free(self, name: str) -> bool:
        """Whether `name` may be written: nothing is there, or the file is dlbench's own."""
        path = self.path / name
        if not path.is_file():
            return not os.path.lexists(path)
        if name in self._written:
            return self.is_unchanged(name) or recognition.is_damaged(self.path, name)
        # A file is recognised partly by the files beside it, so the verdict is kept for after those
        # have been replaced.
        file = name, content(path)
        if file not in self._recognised and recognition.looks_ours(self.path, name):
            self._recognised.add(file)
        return file in self._recognised

    def written(self, prefix: str) -> list[str]:
        """The names, starting with `prefix`, under which dlbench has ever written a file here."""
        return [name for name in self._written if name.startswith(prefix) and ".." not in name]

    def owned(self, names: Iterable[str]) -> list[str]:
        """Those of the files that exist and are dlbench's."""
        return [name for name in names if (self.path / name).is_file() and self._is_free(name)]

    def _remember(self, name: str, digest: str | None) -> None:
        if digest not in self._written[name]:
            with (self._own / "written").open("a", encoding="utf-8") as file:
                file.write(f"\n{digest} {name}")  # on a new line, even after half of one
            self._written[name].add(digest)

    def _give_up(self, name: str) -> None:
        """Prepare to replace or remove a file: raise if it is the user's; copy it if unsure."""
        if not self._lock or not self._is_free(name):
            self.reserve([name])
        path = self.path / name
        is_case = name.partition("/")[0] in recognition.CASE_FOLDERS
        if path.is_file() and not is_case and not self.is_unchanged(name):
            # It was recognised by its content and not by its digest, so it may hold an edit.
            with replacing(self._own / "replaced" / f"{content(path)}-{path.name}") as copy:
                shutil.copyfile(path, copy)
            self._remember(name, content(path))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A scratch path that becomes the file if the block succeeds."""
        with replacing(self.path / name) as scratch:
            yield scratch
            self._give_up(name)
            self._remember(name, content(scratch))

    def write(self, name: str, data: str | bytes) -> None:
        with self.writing(name) as scratch:
            scratch.write_bytes(data.encode() if isinstance(data, str) else data)

    def remove(self, name: str) -> None:
        self._give_up(name)
        (self.path / name).unlink(missing_ok=True)

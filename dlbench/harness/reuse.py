"""Whether a stored record can stand for a case."""

from __future__ import annotations

from functools import cache

from dlbench.plugin import file_reads
from dlbench.store import formats
from dlbench.store.folder import Folder
from dlbench.store.formats import case_files
from dlbench.store.reading import Store

from .case import Case
from .parcel import local_code


class Reuse:
    """Decides whether a stored record can be used in place of running its case.

    A record's name already covers the case's code, data and machine. This checks the rest.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder, self._store = folder, Store(folder.path)
        self._content = cache(file_reads.content)
        self.outdated: set[str] = set()
        """The records that were found to come from other versions of the files that they read."""

    def holds(self, name: str, case: Case) -> bool:
        """Whether the record `name` succeeded, and has unchanged inputs and whole files."""
        record = self._store.record(name)
        if record is None or record["row"]["status"] != "ok":
            return False
        if "inputs" not in record or "files" not in record:
            return False
        if not self._same_inputs(record["inputs"], case):
            self.outdated.add(name)
            return False
        files = [file for kind, file in case_files(name).items() if kind in record["files"]]
        return all(
            self._folder.is_unchanged(file) or formats.arrays_load(self._folder.path / file)
            for file in files
        )

    def _same_inputs(self, inputs: file_reads.Inputs, case: Case) -> bool:
        folders = [path.parent for path in local_code(case)] if inputs else []
        try:
            return all(self._content(file_reads.locate(x, folders)) == inputs[x] for x in inputs)
        except (ValueError, IndexError):  # a name that stands for no file here
            return False

"""An output that cannot grow a row at a time is written anew from the journal when a run stops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from structgen._internal.files import replacing
from structgen.errors import OutputError, StructgenError
from structgen.runs.journal import Checksum, CountedItems, Items, Journal
from structgen.runs.outcomes import Finished
from structgen.runs.output import AddRow


class Rewriter(ABC):
    """Its file is known to be unedited by its checksum, which goes into the journal before the file takes its place."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, str]: ...

    @abstractmethod
    def write(self, file: BinaryIO, rows: Iterable[Finished]) -> None: ...

    def texts(self, path: Path) -> Iterator[str]:
        return iter(())

    def check(self, path: Path, journal: Journal, items: CountedItems) -> bool:
        count = sum(1 for _ in journal.finished(items))
        if path.stat().st_size and Checksum.of(path) not in journal:
            raise OutputError("it has been edited, or saved by a spreadsheet.")
        return count == len(items) and _is_current(path, journal)

    @contextmanager
    def adding(self, path: Path, journal: Journal, items: Items) -> Iterator[AddRow]:
        if not path.exists() or not path.stat().st_size:
            self._save(path, journal, items)  # An output that is missing would not be resumed.
        try:
            yield lambda record, outcome: None
        except BaseException:
            with suppress(StructgenError, OSError):  # What stopped the run matters more, and the journal is safe.
                self._save(path, journal, items)
            raise
        self._save(path, journal, items)

    def _save(self, path: Path, journal: Journal, items: Items) -> None:
        if _is_current(path, journal):
            return
        with replacing(path) as file:
            self.write(file, journal.finished(items))
            file.flush()
            journal.append(Checksum.of(Path(file.name)), durably=True)


def _is_current(path: Path, journal: Journal) -> bool:
    return path.exists() and Checksum.of(path) in deque(journal, maxlen=1)

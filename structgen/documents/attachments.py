"""Reads a file that an email or a Word file holds. One that cannot be read does not fail the rest."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace

from structgen.documents.document import Document
from structgen.documents.files import File
from structgen.documents.isolation import allow
from structgen.errors import StructgenError

Reader = Callable[[File], Document]

MOST_ATTACHMENTS = 200
DEEPEST_ATTACHMENT = 5

_depth = ContextVar("depth", default=0)
_count = ContextVar("count", default=0)  # Of all that the outermost file holds, at any depth.


def left_out(fault: StructgenError, whole: str, others: str = "") -> str:
    """The note for an attachment that could not be read."""
    return f"{str(fault).removesuffix('.')}. The {whole} is read without it{others}."


class Attachments:
    """Those of one `file`."""

    def __init__(self, file: File, read: Reader) -> None:
        self._file, self._read = file, read
        if not _depth.get():
            _count.set(0)

    def read(self, data: bytes, name: str) -> Document:
        """Raises if it cannot be read. Its pages bear its `name`."""
        inner = File(data, f"{self._file.name}: {name}", self._file.encoding)
        _count.set(_count.get() + 1)
        if _count.get() > MOST_ATTACHMENTS:
            raise inner.fault(f"is one too many: no more than {MOST_ATTACHMENTS} files within a file are read.")
        if _depth.get() >= DEEPEST_ATTACHMENT:
            raise inner.fault(f"lies within over {DEEPEST_ATTACHMENT} other files.")
        if data.startswith(b"{\\rtf"):
            raise inner.fault("is in RTF, whose markup would drown its text.")
        allow()
        token = _depth.set(_depth.get() + 1)
        try:
            document = self._read(inner)
        except (StructgenError, MemoryError):
            raise
        except Exception as error:  # A damaged file can make its library raise anything.
            raise inner.fault(f"cannot be read, and may be damaged: {type(error).__name__}.") from None
        finally:
            _depth.reset(token)
            allow()
        pages = tuple(replace(page, attachment=name) for page in document.pages)
        return replace(document, pages=pages)

"""What each reader is given, and the limits that they share."""

from __future__ import annotations

from dataclasses import dataclass

from structgen.errors import InputError, Place

LONGEST_TEXT = 2**24
LARGEST_FILE = 2**27  # Of those that are read into memory whole.
MOST_PAGES = 5000


@dataclass(frozen=True)
class File:
    """A file's bytes, from a disk or from an email. `name` is what messages call it.

    `encoding` is the user's word on text that is not Unicode, and `sheet` names the one sheet of a workbook to read.
    """

    data: bytes
    name: str
    encoding: str | None = None
    sheet: str | None = None

    def fault(self, *cause: object) -> InputError:
        """`cause` goes on from the file's name, as in "is damaged."."""
        return InputError(Place(self.name), " ", *cause)

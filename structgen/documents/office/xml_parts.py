"""The XML parts of a Word or an OpenDocument file."""

from __future__ import annotations

import zipfile
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from structgen.documents.files import File

DEEPEST_ELEMENT = 200  # Readers recurse. A table within a table takes three levels.


def parsed_part(file: File, archive: zipfile.ZipFile, name: str) -> Element:
    """Names have no namespace, since those of Word's strict and transitional formats differ in nothing else."""
    try:
        parser = XMLParser(target=_PlainNames(file))
        parser.feed(archive.read(name))
        root: Element = parser.close()
    except KeyError:
        raise file.fault(f"is damaged, or of another format: it lacks its part {name!r}.") from None
    except ParseError as error:
        raise file.fault(f"is damaged: its part {name!r} is not XML ({error}).") from None
    return root


class _PlainNames(TreeBuilder):
    def __init__(self, file: File) -> None:
        super().__init__()
        self._file, self._depth = file, 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._depth += 1
        if self._depth > DEEPEST_ELEMENT:
            raise self._file.fault(f"has elements that are nested over {DEEPEST_ELEMENT} deep.")
        return super().start(_plain(tag), {_plain(name): value for name, value in attributes.items()})

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(_plain(tag))

    def doctype(self, *_: object) -> None:
        raise self._file.fault("declares XML entities, which no word processor does.")


def _plain(name: str) -> str:
    return name.rpartition("}")[2]

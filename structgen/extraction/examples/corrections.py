"""What the user checked in `structgen review`: a file of JSON Lines beside the output, which only ever grows.

After the heading, a line holds a document's text, or a document's whole correction so far, or an undo, or the digest of
the output as structgen wrote it. Lines are added under a lock, so any number of processes may share the file.
"""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from pydantic import TypeAdapter

from structgen._internal import exact_json
from structgen._internal.files import replacing
from structgen.errors import InputError, Place, json_pointer
from structgen.extraction.examples.example import Example
from structgen.extraction.result import Alternative

FORMAT = "structgen-corrections"
VERSION = 1

_SUFFIX = ".corrections"


@dataclass(frozen=True)
class Correction:
    """A record as the user left it. Of its `json`, only the values at the `checked` pointers are the user's word.

    `shaped` are the lists and objects that the user added to or removed from. `schema` is a digest, `pointer` is where
    the latest change was made, and a record that `is_whole` has nothing left to check.
    """

    json: str = "null"
    checked: tuple[str, ...] = ()
    shaped: tuple[str, ...] = ()
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    confidences: dict[str, float] = field(default_factory=dict)
    alternatives: dict[str, list[Alternative]] = field(default_factory=dict)
    schema: str = ""
    pointer: str = ""
    is_whole: bool = False

    def __bool__(self) -> bool:
        return bool(self.checked or self.shaped)

    @cached_property
    def digest(self) -> str:
        return document_key(json.dumps([self.json, self.checked, self.shaped, self.spans])) if self else ""

    @cached_property
    def labels(self) -> str:
        """The checked part of the record, as JSON."""
        checked = set(self.checked)
        below: dict[str, dict[str, None]] = {}
        for steps in (pointer.split("/") for pointer in (*self.checked, *self.shaped)):
            for depth in range(1, len(steps)):
                below.setdefault("/".join(steps[:depth]), {})[unescaped(steps[depth])] = None

        def part(value: Any, pointer: str) -> Any:
            if pointer in checked or not isinstance(value, dict | list):
                return value
            if isinstance(value, list):
                return [part(item, f"{pointer}/{index}") for index, item in enumerate(value)]
            keys = below.get(pointer, {})
            return {key: part(value.get(key), pointer + json_pointer([key])) for key in value | keys if key in keys}

        return exact_json.dumps(part(exact_json.loads(self.json), ""))


class CheckedDocument(NamedTuple):
    """A whole file has a `fingerprint`."""

    text: str
    source: str
    fingerprint: str | None = None


_CORRECTION = TypeAdapter(Correction)


def corrections_path(output: Path) -> Path:
    return output.with_name(output.name + _SUFFIX)


def document_key(text: str) -> str:
    """Spans count characters, so only records with the very same text share a correction."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def unescaped(step: str) -> str:
    """The key that one step of a JSON Pointer stands for."""
    return step.replace("~1", "/").replace("~0", "~")


def reviewed_examples(output: Path) -> list[Example] | None:
    """What was accepted or corrected in `output`. `None` if nothing was, or if it has since been edited by hand.

    The file of corrections may be named instead, and then its output does not matter.
    """
    if output.suffix == _SUFFIX:
        return Corrections(output.with_suffix("")).examples()
    corrections = Corrections(output)
    return None if corrections.is_output_edited() else corrections.examples() or None


class Corrections:
    """Those of one output. `latest` has each document's by its key, and an empty one where all was undone."""

    def __init__(self, output: Path) -> None:
        self._output, self.path = output, corrections_path(output)
        self._mutex = threading.RLock()
        self._lock = FileLock((real := self.path.resolve()).with_name(f".{real.name}.lock"))
        self._forget()
        self.refresh()

    def _forget(self) -> None:
        self.latest: dict[str, Correction] = {}
        self.changes: list[str] = []  # The key of the document that each correction and each undo changed.
        self._documents: dict[str, CheckedDocument] = {}
        self._history: list[tuple[str, Correction]] = []  # What an undo would restore.
        self._own: set[str] = set()
        self._outputs: list[str | None] = []
        self._offset = self._lines = 0
        self._last_line = b""

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def refresh(self) -> None:
        """Reads what other processes have added."""
        with self._mutex:
            try:
                file = self.path.open("rb")
            except (FileNotFoundError, NotADirectoryError):
                self._forget()
                return
            with file:
                file.seek(self._offset - len(self._last_line))
                if file.read(len(self._last_line)) != self._last_line:  # It is another file by now.
                    self._forget()
                    file.seek(0)
                for line in file:
                    if self._lines and not line.endswith(b"\n"):  # A kill has cut it short, or it is being written.
                        break
                    self._read(line)
                    self._offset, self._lines, self._last_line = self._offset + len(line), self._lines + 1, line

    def examples(self, carried: Corrections | None = None) -> list[Example]:
        """With those that `adopt` would take from `carried`."""
        taken = self.lacking(carried) if carried else {}
        documents = (carried._documents if carried else {}) | self._documents
        return [
            Example(documents[key].text, correction.labels, f"{self.path.name}, {documents[key].source}")
            for key, correction in sorted((self.latest | taken).items())
            if correction and correction.labels != "{}"
        ]

    def texts_of_files(self) -> dict[str, str]:
        """By its fingerprint, the text in which each file's values were checked."""
        checked = (self._documents[key] for key, correction in self.latest.items() if correction)
        return {it.fingerprint: it.text for it in checked if it.fingerprint}

    def lacking(self, other: Corrections) -> dict[str, Correction]:
        """The corrections of `other` that are not here, but for documents that were checked here too."""
        return {key: it for key, it in other.latest.items() if key not in self._own and it != self.latest.get(key)}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Meanwhile, `latest` is what the file says and nobody else adds to it."""
        with self._mutex, self._lock:
            self.refresh()
            yield

    def add(self, document: CheckedDocument, correction: Correction) -> None:
        """It is on the disk when this returns."""
        with self.locked():
            self._append(*self._lines_for(document, correction))

    def adopt(self, other: Corrections) -> None:
        with self.locked():
            found = (self._lines_for(other._documents[key], it) for key, it in self.lacking(other).items())
            self._append(*(line | {"is_carried": True} for lines in found for line in lines))

    def undo(self) -> tuple[str, str] | None:
        """Takes back the latest correction that stands, and gives its document's key and its pointer."""
        with self.locked():
            if not self._history:
                return None
            pointer = self.latest[key := self._history[-1][0]].pointer
            self._append({"undo": key})
            return key, pointer

    def note_output(self, digest: str | None) -> None:
        """`digest` is that of the output as structgen wrote it, or `None` while it is being written."""
        with self.locked():
            if self._outputs[-1:] != [digest]:
                self._append({"output": digest})

    def is_output_edited(self) -> bool:
        is_known = self._outputs and self._outputs[-1] is not None and self._output.is_file()
        return bool(is_known) and file_digest(self._output) not in self._outputs

    def _lines_for(self, document: CheckedDocument, correction: Correction) -> Iterator[dict[str, Any]]:
        if (key := document_key(document.text)) not in self._documents:
            yield document._asdict()
        yield {"document": key, "correction": _CORRECTION.dump_python(correction)}

    def _append(self, *lines: Mapping[str, Any]) -> None:
        if not lines:
            return
        if not self._lines:
            with replacing(self.path) as heading:
                heading.write(json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")
            self.refresh()
        with self.path.open("r+b") as file:
            file.truncate(file.seek(self._offset))
            file.write("".join(json.dumps(line) + "\n" for line in lines).encode())
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    def _read(self, line: bytes) -> None:
        try:
            match json.loads(line):
                case {"format": name, "version": int(version)} if name == FORMAT and line.endswith(b"\n"):
                    if version > VERSION:
                        reason = f" has version {version}, and this structgen reads up to {VERSION}."
                        raise InputError(Place(self.path), reason)
                case _ if not self._lines:
                    raise ValueError
                case {"text": str(text), "source": str(source), "fingerprint": str(fingerprint)}:
                    self._documents[document_key(text)] = CheckedDocument(text, source, fingerprint)
                case {"text": str(text), "source": str(source)}:
                    self._documents[document_key(text)] = CheckedDocument(text, source)
                case {"document": str(key), "correction": fields, **rest} if key in self._documents:
                    exact_json.loads((correction := _CORRECTION.validate_python(fields)).json)
                    self._history.append((key, self.latest.get(key, Correction())))
                    self._change(key, correction, is_own="is_carried" not in rest)
                case {"undo": str(key)} if self._history and self._history[-1][0] == key:
                    self._change(*self._history.pop(), is_own=True)
                case {"output": str() | None as digest}:
                    self._outputs.append(digest)
                case _:
                    raise ValueError
        except (ValueError, RecursionError):
            fault = f" is damaged at line {self._lines + 1}. Mend that line or remove it."
            foreign = " was not written by structgen review. Give it another name."
            raise InputError(Place(self.path), fault if self._lines else foreign) from None

    def _change(self, key: str, correction: Correction, *, is_own: bool) -> None:
        self.latest[key] = correction
        self.changes.append(key)
        if is_own:
            self._own.add(key)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

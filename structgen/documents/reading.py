"""`read`: a file of any format, as a `Document`."""

from __future__ import annotations

import codecs
import os
from dataclasses import replace

from structgen._internal.arguments import check_choice, check_path, check_type
from structgen._internal.slow_steps import shown_if_slow
from structgen.documents.document import Document
from structgen.documents.encodings import decode
from structgen.documents.files import LARGEST_FILE, LONGEST_TEXT, File
from structgen.documents.formats import START_BYTES, ZIP, InputFormat, format_of
from structgen.documents.isolation import isolated
from structgen.errors import InputError, Option, OptionError, Place

_PLAIN = (InputFormat.text, InputFormat.lines, InputFormat.csv, InputFormat.jsonl)
_OPEN_TEXT = b"mimetypeapplication/vnd.oasis.opendocument.text"  # The standard puts it first, and uncompressed.


def read(
    path: str | os.PathLike[str],
    *,
    input_format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Document:
    """Reads the PDF, scan, photo, Word file, workbook, web page, email or text at `path`.

    The file's name and first bytes tell its format, unless `input_format` names one. `encoding` is for text that is not
    Unicode, and is otherwise guessed. `sheet` names the only sheet of a workbook to read. A file that cannot be read
    raises `InputError`. Scans and photos need the `ocr` extra. A slow read says so at a terminal.

    >>> document = structgen.read("invoice.pdf")
    >>> record = model.extract(document, Person)
    """
    name, format = check_path("path", path), check_choice("input_format", input_format, InputFormat)
    check_options(encoding, sheet)
    file = File(contents(name, name), name, encoding, sheet)
    with shown_if_slow(f"Reading {name}"):
        return read_file(file, format)


def check_options(encoding: str | None, sheet: str | None) -> None:
    if sheet is not None and not check_type("sheet", sheet, str).strip():
        raise OptionError(Option("sheet"), " takes the name of a sheet.")
    try:
        "".encode(codecs.lookup(encoding or "utf-8").name)
    except (LookupError, ValueError, TypeError):
        raise OptionError(Option("encoding", encoding), " is no encoding that Python knows, such as cp1252.") from None


def contents(path: str | os.PathLike[str], name: str) -> bytes:
    try:
        with open(path, "rb") as file:
            # A pipe or a device has no size.
            if os.fstat(file.fileno()).st_size <= LARGEST_FILE >= len(data := file.read(LARGEST_FILE + 1)):
                return data
    except OSError as error:
        raise InputError(Place(name), f": {error.strerror or error}.") from None
    raise InputError(Place(name), f" is over {LARGEST_FILE >> 20} MiB.")


def read_file(file: File, chosen: InputFormat | None = None) -> Document:
    """Any format but plain text is parsed in another process."""
    return parsed(file, chosen) if _format(file, chosen) in _PLAIN else isolated(parsed, file, chosen)


def parsed(file: File, chosen: InputFormat | None = None) -> Document:
    """As `read_file`, but in this process."""
    document = _parsed(file, _format(file, chosen))
    if len(document.text) > LONGEST_TEXT:
        raise file.fault(f"has over {LONGEST_TEXT:,} characters.")
    return document if document.pages else replace(document, text=document.text.rstrip())


def _format(file: File, chosen: InputFormat | None) -> InputFormat:
    if format := format_of(file.name, file.data[:START_BYTES], chosen):
        return format
    if file.data.startswith(ZIP):  # A zip archive lists its files' names uncompressed.
        if b"word/document" in file.data or _OPEN_TEXT in file.data[:START_BYTES]:
            return InputFormat.word
        if b"xl/workbook" in file.data or b"opendocument.spreadsheet" in file.data[:START_BYTES]:
            return InputFormat.workbook
    return InputFormat.text


def _parsed(file: File, format: InputFormat) -> Document:
    """Each format's library is imported when it is first needed."""
    match format:
        case InputFormat.pdf:
            from structgen.documents.pdf.pdfs import read_pdf

            return read_pdf(file)
        case InputFormat.image:
            from structgen.documents.ocr.images import read_image

            return read_image(file)
        case InputFormat.word if _OPEN_TEXT in file.data[:START_BYTES] or file.name.lower().endswith(".odt"):
            from structgen.documents.office.open_texts import read_open_text

            return read_open_text(file)
        case InputFormat.word:
            from structgen.documents.office.word_files import read_word

            return read_word(file, parsed)
        case InputFormat.workbook:
            from structgen.documents.office.spreadsheets import read_workbook

            return read_workbook(file)
        case InputFormat.html:
            from structgen.documents.web_pages import read_web_page

            return read_web_page(file)
        case InputFormat.email:
            from structgen.documents.emails import read_email

            return read_email(file, parsed)
    return decode(file)

"""Small PDFs, for tests, the fuzz target and measurements."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def names(**entries):
    return DictionaryObject(
        {NameObject(f"/{key}"): NameObject(it) if type(it) is str else it for key, it in entries.items()}
    )


def placed(*rows):
    """A page's drawing: each row on a line, and each of its cells in a column."""
    cells = [(50 + 150 * x, 750 - 12 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row)]
    return "".join(f"BT /F 11 Tf {x} {y} Td ({cell}) Tj ET\n" for x, y, cell in cells)


def pdf(*drawings, edit=lambda writer: None):
    writer = PdfWriter()
    font = names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/WinAnsiEncoding")
    for drawing in drawings:
        page = writer.add_blank_page(612, 792)
        if drawing:
            page[NameObject("/Resources")] = names(Font=names(F=font))
            (content := DecodedStreamObject()).set_data(drawing.encode("cp1252"))
            page.replace_contents(content)
    edit(writer)
    writer.write(file := io.BytesIO())
    return file.getvalue()

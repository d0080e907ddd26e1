"""Small PDFs, for tests, the fuzz target and measurements."""

import io

from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, FloatObject, NameObject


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


def at(x, y, text, size=11, font="F"):
    """A drawing of `text` whose baseline starts at that point, counted from the bottom left."""
    return f"BT /{font} {size} Tf {x:.3f} {y:.3f} Td ({text}) Tj ET\n"


def stream(data, **entries):
    (content := DecodedStreamObject()).set_data(data)
    content.update(names(**entries))
    return content


def numbers(*values):
    return ArrayObject(map(FloatObject, values))


def meaning(**letters):
    """An edit after which the font's letters stand for other texts, as in `meaning(a="ffi")`."""
    pairs = "".join(f"<{ord(letter):02x}> <{text.encode('utf-16-be').hex()}>\n" for letter, text in letters.items())
    ranges = "1 begincodespacerange <00> <ff> endcodespacerange"
    table = f"begincmap {ranges} {len(letters)} beginbfchar\n{pairs}endbfchar endcmap"

    def edit(writer):
        font = writer.pages[0]["/Resources"]["/Font"]["/F"]
        font[NameObject("/ToUnicode")] = writer._add_object(stream(table.encode()))

    return edit

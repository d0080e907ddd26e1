"""Makes small Word files, as in `word_file(paragraph("Invoice"), table(row("Total", "9.99")))`."""

import io
import zipfile
from xml.sax.saxutils import escape

RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{RELATIONSHIPS}" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" xmlns:v="urn:schemas-microsoft-com:vml"'
)
CONTENT_TYPES = (
    '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/><Override PartName="/word/document.xml" '
    'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>'
)


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(*pieces, properties=""):
    """Each piece is a text, or XML."""
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(p if p.startswith('<') else run(p) for p in pieces)}</w:p>"


def row(*cells):
    """Each cell is a text, or XML."""
    contents = (cell if cell.startswith("<") else paragraph(cell) for cell in cells)
    return "<w:tr>" + "".join(f"<w:tc>{content}</w:tc>" for content in contents) + "</w:tr>"


def table(*rows):
    return f"<w:tbl>{''.join(rows)}</w:tbl>"


def word_file(*body, **parts):
    """The bytes of a .docx. A part such as `header1` is XML without its root, and one such as `image1_png` is bytes.

    A part's name is also the id of the link to it.
    """
    members = {
        "[Content_Types].xml": CONTENT_TYPES,
        "_rels/.rels": _links([("main", "officeDocument", "word/document.xml")]),
        "word/document.xml": f"<w:document {NAMESPACES}><w:body>{''.join(body)}</w:body></w:document>",
    }
    links = []
    for key, content in parts.items():
        kind = key.split("_")[0].rstrip("0123456789")
        name = key.replace("_", ".") if isinstance(content, bytes) else f"{key}.xml"
        root = {"header": "hdr", "footer": "ftr"}.get(kind, kind)
        members[f"word/{name}"] = (
            content if isinstance(content, bytes) else f"<w:{root} {NAMESPACES}>{content}</w:{root}>"
        )
        links.append((key, kind, name))
    return zipped(members | {"word/_rels/document.xml.rels": _links(links)})


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


def _links(links):
    entries = (f'<Relationship Id="{id}" Type="{RELATIONSHIPS}/{kind}" Target="{name}"/>' for id, kind, name in links)
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(entries)}</Relationships>'

import io

import pytest
import xlsxwriter
from PIL import Image

from structgen.documents.document import Document
from structgen.documents.files import File
from structgen.documents.office.spreadsheets import read_workbook
from structgen.documents.office.word_files import read_word
from tests.documents.office_files import paragraph, word_file

LETTER = "word " * 30


def drawing(width, height, link='r:embed="image1_png"'):
    extent = f'<extent cx="{int(width * 914400)}" cy="{int(height * 914400)}"/>'
    return paragraph(f"<w:r><w:drawing>{extent}<blip {link}/></w:drawing></w:r>")


def old_drawing(style, tag="pict"):
    return paragraph(
        f'<w:r><w:{tag}><v:shape style="{style}"><v:imagedata r:id="image1_png"/></v:shape></w:{tag}></w:r>'
    )


def read(*body):
    data = word_file(paragraph(LETTER), *body, image1_png=b"Total")
    return read_word(File(data, "t.docx"), lambda file: Document(file.data.decode()))


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        (drawing(6, 2.8), True),
        (drawing(2, 3), True),
        (drawing(2.5, 1), False),
        (old_drawing("width:6in;height:201.5pt"), True),
        (old_drawing("width:90pt;height:40pt;mso-width-percent:0"), False),
        (old_drawing(""), True),
        (old_drawing("width:6in;height:3in", "object"), False),
    ],
    ids=range(7),
)
def test_a_word_files_picture_is_read_if_it_is_larger_than_a_logo(body, is_read):
    assert ("Total" in read(body).text) == is_read


def test_one_that_is_only_linked_gets_a_note():
    assert read(drawing(6, 3, 'r:link="outside"')).notes == ("t.docx: a picture that it only links to is not read.",)


@pytest.mark.parametrize(("text", "pixels", "has_note"), [("", 50, True), (LETTER, 50, False), (LETTER, 400, True)])
def test_so_does_such_a_picture_in_a_workbook(text, pixels, has_note):
    Image.new("L", (pixels, pixels)).save(image := io.BytesIO(), "PNG")
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", text)
        sheet.insert_image("A3", "a.png", {"image_data": image})
    note = "w: its pictures are not read. To read them, save it as a PDF."
    assert read_workbook(File(data.getvalue(), "w")).notes == (note,) * has_note

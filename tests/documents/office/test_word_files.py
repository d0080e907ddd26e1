import io
import itertools
import random
import zipfile
from pathlib import Path

import docx
import pytest

from structgen.documents.document import Document, Word, single_page
from structgen.documents.files import File
from structgen.documents.office.open_texts import read_open_text
from structgen.documents.office.word_files import read_word
from structgen.documents.reading import parsed
from structgen.errors import InputError
from tests.documents.office_files import RELATIONSHIPS, paragraph, row, run, table, word_file, zipped

SAMPLES = Path(__file__).parent / "samples"
LETTER = paragraph("word " * 30)


def read_attachment(file):
    """In place of OCR, an image's bytes are its text."""
    if not file.name.endswith(".png"):
        return parsed(file)
    if file.data == b"broken":
        raise file.fault("is damaged.")
    return single_page([Word(file.data.decode(), (1, 2, 3, 4))], 10, 10)


def read(data):
    return read_word(File(data, "t.docx"), read_attachment)


def members(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def mark(kind, content=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{content}</w:fldChar></w:r>'


def field(code, result):
    return f"{mark('begin')}<w:r><w:instrText>IF</w:instrText></w:r>{code}{mark('separate')}{result}{mark('end')}"


def form_field(content):
    return mark("begin", f"<w:ffData>{content}</w:ffData>") + mark("end")


def control(content, properties=""):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def picture(link, inches=1):
    size = inches * 914400
    return paragraph(f'<w:r><w:drawing><extent cx="{size}" cy="{size}"/><blip r:embed="{link}"/></w:drawing></w:r>')


def test_a_file_from_python_docx_is_read_in_order():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme"
    document.sections[0].footer.paragraphs[0].text = "IBAN\tDE89"
    document.add_heading("Invoice 4711")
    cells = document.add_table(3, 3)
    for cell, text in zip(cells._cells, ["Widget", "2", "9.99", "", "1", "5.00", "Total", "", "14.99"], strict=True):
        cell.text = text
    cells.cell(0, 0).merge(cells.cell(1, 0))
    cells.cell(2, 0).merge(cells.cell(2, 1))
    document.add_section()
    document.add_paragraph("Pay", "List Number")
    document.add_paragraph("Smile", "List Number")
    document.add_paragraph("Thanks", "List Bullet")
    document.save(data := io.BytesIO())
    text = "Acme\n\nInvoice 4711\n\nWidget  2  9.99\n1  5.00\nTotal  14.99\n\n1. Pay\n2. Smile\nThanks\n\nIBAN  DE89"
    assert read(data.getvalue()) == Document(text)


@pytest.mark.parametrize("name", ["letter.docx", "letter.odt"])
def test_a_file_from_libreoffice_reads_alike_in_both_formats(name):
    assert parsed(File((SAMPLES / name).read_bytes(), name)) == Document(
        "Acme Ltd\n\n"
        "Invoice 4711\nDue in 30 days[1], to our bank.\nPaid\nPrice:  49 99\n\n"
        "Widget blue  2  9.99\nTotal  19.98\n\n"
        "Thanks\n\n[1] From today.\n\nIBAN DE89"
    )


BOX = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
TWICE = f"<mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent>"
LIST = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="EUR"/><w:listEntry w:val="USD"/></w:ddList>'


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["47", run("11", "<w:b/>")], "4711"),
        (["49", run("9", '<w:vertAlign w:val="superscript"/>') * 2, run("€")], "49 99€"),
        (["49", run("99", '<w:position w:val="6"/>')], "49 99"),
        (["49", run("99", '<w:sz w:val="12"/>')], "49 99"),
        ([run("59", "<w:strike/>"), "39"], "59 39"),
        (["a", "<w:r><w:tab/><w:tab/><w:t>b</w:t><w:br/></w:r>", "c     d"], "a  b\nc  d"),
        (["A", "<w:r><w:noBreakHyphen/><w:t>4</w:t><w:softHyphen/></w:r>", "7"], "A-47"),
        (['<w:r><w:sym w:font="Symbol" w:char="F02D"/></w:r>', "5"], "-5"),
        (['<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "Yes"], "☑Yes"),
        (["1", '<w:r><w:sym w:font="Webdings" w:char="F03D"/></w:r>', "2"], "1 2"),
        ([run("\uf0a0", '<w:rFonts w:ascii="Symbol"/>'), "5"], "€5"),
        (["4", "<w:del><w:r><w:delText>0</w:delText><w:tab/></w:r></w:del>", f"<w:ins>{run('7')}</w:ins>"], "47"),
        ([f"<w:moveFrom>{run('a')}</w:moveFrom>", "b", f"<w:moveTo>{run('a')}</w:moveTo>"], "ba"),
        ([run("x", "<w:vanish/>"), run("a", '<w:vanish w:val="0"/>')], "a"),
        ([run("a", "<w:rPrChange><w:rPr><w:vanish/></w:rPr></w:rPrChange>")], "a"),
        ([f"<w:hyperlink>{run('a')}</w:hyperlink>", f'<w:fldSimple w:instr="DATE">{run("b")}</w:fldSimple>'], "ab"),
        ([field(field("", run("x")), run("a")), "b"], "ab"),
        ([form_field("<w:checkBox><w:checked/></w:checkBox>"), form_field("<w:checkBox/>")], "☒☐"),
        ([form_field(LIST)], "USD"),
        ([control(run("a")), control(run("Click here"), "<w:showingPlcHdr/>")], "a"),
        (["47", f"<w:r>{TWICE}</w:r>", "11"], "4711\nbox"),
        (['<w:r><w:pict><v:textpath string="PAID"/></w:pict></w:r>'], "PAID"),
        (["1", f"<oMath><f><num>{run('1')}</num><den>{run('2')}</den></f></oMath>"], "1 1/2"),
    ],
)
def test_a_paragraph_reads_as_it_is_printed(pieces, text):
    assert read(word_file(paragraph(*pieces))) == Document(text)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("", ""),
        (paragraph("a") + paragraph("b") + paragraph() * 3 + paragraph("c"), "a\nb\n\nc"),
        (paragraph("a", properties="<w:rPr><w:del/></w:rPr>") + paragraph(", b"), "a, b"),
        (table(row(paragraph("a") + paragraph("b"), "1")), "a b  1"),
        (table(row("a", table(row("b", "c")) + paragraph(), "1")), "a  b  c  1"),
        (table(row("a", "1"), row("<w:tcPr><w:vMerge/></w:tcPr>" + paragraph("a"), "2")), "a  1\n2"),
        (table(row("x").replace("<w:tr>", "<w:tr><w:trPr><w:del/></w:trPr>"), row("a")), "a"),
        (control(table(control(row("a", "1")), row("b"))), "a  1\nb"),
    ],
)
def test_so_does_a_body(body, text):
    assert read(word_file(body)).text == text


def test_a_style_can_hide_or_raise_its_text():
    styles = (
        '<w:style w:styleId="Hint"><w:basedOn w:val="Note"/><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="Note"><w:basedOn w:val="Hint"/></w:style>'
        '<w:style w:styleId="Cents"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>'
    )
    body = (
        paragraph("x", properties='<w:pStyle w:val="Note"/>'),
        paragraph("49", run("99", '<w:rStyle w:val="Cents"/>')),
    )
    assert read(word_file(*body, styles=styles)).text == "49 99"


@pytest.mark.parametrize(
    ("switch", "settings", "text"),
    [("", "", "usual"), ("<w:titlePg/>", "", "first\n\nusual"), ("", "<w:evenAndOddHeaders/>", "usual\n\neven")],
)
def test_each_header_that_is_in_use_is_read_once(switch, settings, text):
    links = [
        f'<w:headerReference w:type="{kind}" r:id="header{n}"/>'
        for n, kind in enumerate(["default", "first", "even", "default"])
    ]
    headers = {f"header{n}": paragraph(words) for n, words in enumerate(["usual", "first", "even", "usual", "unused"])}
    body = (
        paragraph(properties=f"<w:sectPr>{''.join(links[:3])}{switch}</w:sectPr>"),
        f"<w:sectPr>{links[3]}</w:sectPr>",
    )
    assert read(word_file(*body, settings=settings, **headers)).text == text


def test_notes_follow_the_body_and_comments_are_left_out():
    data = word_file(
        paragraph(
            "100",
            '<w:r><w:footnoteReference w:id="7"/><w:endnoteReference w:id="7"/><w:commentReference w:id="7"/></w:r>',
            '<w:del><w:r><w:footnoteReference w:id="8"/></w:r></w:del>',
        ),
        footnotes="".join(
            f'<w:footnote w:id="{n}">{paragraph(text)}</w:footnote>' for n, text in [(7, "net"), (8, "x")]
        ),
        endnotes=f'<w:endnote w:id="7">{paragraph("in euros")}</w:endnote>',
        comments=f'<w:comment w:id="7">{paragraph("x")}</w:comment>',
    )
    assert read(data).text == "100[1][2]\n\n[1] net\n[2] in euros"


def test_clauses_have_their_numbers():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/>'
        f'<w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (start, format, text) in enumerate(
            [(4, "decimal", "%1."), (1, "decimal", "%1.%2"), (1, "lowerLetter", "(%3)"), (9, "upperRoman", "%4")]
        )
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{override}</w:num>'
        for n, override in [(1, ""), (2, restart)]
    )
    places = [(1, 0), (1, 1), (1, 2), (1, 2), (1, 3), (1, 1), (0, 0), (1, 0), (1, 1), (2, 0), (2, 0)]
    body = (
        paragraph(properties=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{n}"/></w:numPr>')
        for n, depth in places
    )
    text = read(word_file(*body, numbering=numbering)).text
    assert text.split() == ["4.", "4.1", "(a)", "(b)", "IX", "4.2", "5.", "5.1", "1.", "2."]


def test_the_strict_format_and_another_name_for_the_main_part_read_alike():
    renamed = {
        name.replace("document.xml", "Document2.xml"): content.replace(b"word/document.xml", b"/word/document2.xml")
        .replace(RELATIONSHIPS.encode(), b"http://purl.oclc.org/ooxml/officeDocument/relationships")
        .replace(b"schemas.openxmlformats.org/wordprocessingml/2006", b"purl.oclc.org/ooxml/wordprocessingml")
        for name, content in members((SAMPLES / "letter.docx").read_bytes()).items()
    }
    assert read(zipped(renamed)) == read((SAMPLES / "letter.docx").read_bytes())


@pytest.mark.parametrize(("body", "inches", "is_read"), [("", 1, True), (LETTER, 1, False), (LETTER, 3, True)])
def test_a_picture_is_read_if_it_may_be_a_scan(body, inches, is_read):
    document = read(word_file(body, picture("image1_png", inches), image1_png=b"Total"))
    assert ("Total" in document.text, len(document.pages)) == (is_read, is_read)


def test_a_picture_that_cannot_be_read_gets_a_note_or_fails_a_file_without_text():
    document = read(word_file(paragraph("a"), picture("image1_png"), image1_png=b"broken"))
    assert document == Document("a", notes=("t.docx: image1.png is damaged. The file is read without it.",))
    with pytest.raises(InputError, match=r"image1\.png is damaged"):
        read(word_file(picture("image1_png"), image1_png=b"broken"))
    with pytest.raises(InputError, match="only pictures without text"):
        read(word_file(picture("image1_png"), image1_png=b""))


def test_an_imported_text_is_read_in_its_place_or_noted():
    body = paragraph("a"), '<w:altChunk r:id="chunk_html"/><w:altChunk r:id="chunk_rtf"/>', paragraph("c")
    document = read(word_file(*body, chunk_html=b"<p>b", chunk_rtf=b"{\\rtf1 x}"))
    assert document.text == "a\n\nb\n\nc"
    assert "chunk.rtf" in document.notes[0]


def test_a_link_out_of_the_file_is_not_followed(tmp_path):
    (tmp_path / "a.html").write_text("x")
    parts = members(word_file(paragraph("a"), '<w:altChunk r:id="chunk_html"/>', chunk_html=b"x"))
    target = f'Target="{(tmp_path / "a.html").as_uri()}" TargetMode="External"'.encode()
    assert (
        read(zipped({name: data.replace(b'Target="chunk.html"', target) for name, data in parts.items()})).text == "a"
    )


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (word_file(paragraph("a"))[:-40], "cut off"),
        (zipped({"a.txt": "a"}), "lacks its part 'word/document.xml'"),
        (zipped({"word/document.xml": "<workbook/>"}), "not a Word document"),
        (word_file("<w:p>"), "is not XML"),
        (zipped({"word/document.xml": '<!DOCTYPE d [<!ENTITY a "b">]><d><body>&a;</body></d>'}), "XML entities"),
        (word_file("<w:sdt>" * 300, "</w:sdt>" * 300), "nested over 200 deep"),
        (word_file(paragraph(mark("begin")), paragraph("4711")), "never ends"),
        (b"\xd0\xcf\x11\xe0" + "WordDocument".encode("utf-16-le"), r"Save it as \.docx"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(data, error):
    with pytest.raises(InputError, match=error):
        read(data)


def test_a_text_is_the_same_however_it_is_split_into_runs_and_revised():
    text, chance = "Invoice INV-4711 of 1 250,00 EUR", random.Random(0)
    wrappers = ["{}", "<w:ins>{}</w:ins>", "<w:smartTag>{}</w:smartTag>", control("{}"), field(run("9"), "{}")]
    extras = ["", "<w:proofErr/>", run("9", "<w:vanish/>"), f"<w:moveFrom>{run('9')}</w:moveFrom>"]
    for _ in range(100):
        cuts = [0, *sorted(chance.sample(range(1, len(text)), 8)), len(text)]
        runs = (run(text[start:end]) for start, end in itertools.pairwise(cuts))
        assert (
            read(word_file(paragraph(*(chance.choice(wrappers).format(r) + chance.choice(extras) for r in runs)))).text
            == text
        )


def open_text(body):
    return zipped({"content.xml": f"<document-content><body><text>{body}</text></body></document-content>"})


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (open_text("<p><frame><image/></frame></p>"), "only pictures"),
        (zipped({"META-INF/manifest.xml": "<encryption-data/>", "content.xml": "x"}), "password"),
        (zipped({"content.xml": "<document-content/>"}), "not an OpenDocument text"),
    ],
    ids=range(3),
)
def test_so_is_a_bad_open_document(data, error):
    with pytest.raises(InputError, match=error):
        read_open_text(File(data, "t.odt"))

from email.message import EmailMessage
from pathlib import Path

import pytest
from pypdf.generic import ArrayObject, NameObject, TextStringObject

from structgen.documents import pdfs, texts
from structgen.documents.inputs import InputOptions, Inputs
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.pdf_files import names, pdf, placed
from tests.documents.test_inputs import read

DRAWING = placed(["Café Zoë"], ["Boxes 10 in", "500", "€0.62"])
TEXT = "Café Zoë\nBoxes 10 in  500  €0.62"


@pytest.mark.parametrize("name", ["t.pdf", "T.PDF", "no-suffix", "t.txt"])
def test_a_pdf_is_one_record_whose_cells_stay_apart(name):
    assert [record.text for record in read(pdf(DRAWING, placed(["Page two"])), name)] == [f"{TEXT}\n\nPage two"]


def test_a_page_that_a_browser_printed_keeps_its_words_whole():
    (record,) = read((Path(__file__).parent / "samples" / "printed.pdf").read_bytes(), "t.pdf")
    assert " ".join(record.text.split()).endswith("filters 12 €3.50 Waffle iron 1 €1,089.00 Total: €1,131.00")


def test_text_that_is_turned_is_not_lost():
    assert "PAID" in read(pdf(DRAWING + "BT /F 11 Tf 0 1 -1 0 30 300 Tm (PAID) Tj ET"), "t.pdf")[0].text


def test_the_fields_of_a_form_are_read():
    def fill_in(writer):
        values = [("Total", "/Tx", TextStringObject("12.50")), ("Paid", "/Btn", "/Yes"), ("Late", "/Btn", "/Off")]
        fields = [writer._add_object(names(T=TextStringObject(name), FT=kind, V=it)) for name, kind, it in values]
        writer.root_object[NameObject("/AcroForm")] = names(Fields=ArrayObject(fields))

    assert read(pdf(DRAWING, edit=fill_in), "t.pdf")[0].text == f"{TEXT}\n\nTotal: 12.50\nPaid: Yes"


def test_a_pdf_that_is_only_locked_against_editing_is_read():
    assert read(pdf(DRAWING, edit=lambda writer: writer.encrypt("", "owner")), "t.pdf")[0].text == TEXT


def test_shapes_are_read_as_the_letters_that_they_stand_for(monkeypatch):
    monkeypatch.setattr(pdfs, "_page", lambda _: "o\ufb03ce 3\u2f49 \ufed3\ufe8e m²")
    assert read(pdf(DRAWING), "t.pdf")[0].text == "office 3\u6708 \u0641\u0627 m²"


def test_a_few_unknown_characters_are_announced():
    assert read(pdf(placed(["Total 1\1.50"])), "t.pdf", notes := [])[0].text == "Total 1\ufffd.50"
    assert notes == ["t.pdf: its fonts do not say what 1 of its characters are, so they are read as \ufffd."]


def test_a_page_without_text_is_announced():
    assert read(pdf(DRAWING, ""), "t.pdf", notes := [])[0].text == TEXT
    assert notes == ["t.pdf: there is no text on 1 of its pages, the first being 2. Is that a scan?"]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (pdf(""), "the file is a PDF without text, as a scan is. Add its text with an OCR program"),
        (pdf(placed(["\1\2\3\4"])), "whose fonts do not say which letters"),
        (pdf(DRAWING, edit=lambda writer: writer.encrypt("secret")), "with a password"),
        (pdf(DRAWING)[:200], "a damaged PDF"),
        (b"", "a damaged PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pdf_whose_text_cannot_be_had_fails_alone(content, error, capsys):
    assert error in read(content, "t.pdf")[0].error
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("module", "limit", "error"),
    [(pdfs, "MOST_PAGES", "over 1 pages"), (pdfs, "LONGEST_TEXT", "over 1 characters"), (texts, "LARGEST_FILE", "MiB")],
)
def test_a_pdf_past_a_limit_fails_alone(module, limit, error, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    assert error in read(pdf(DRAWING, DRAWING), "t.pdf")[0].error


def test_a_pdf_is_parsed_once_however_often_it_is_read():
    write({"t.pdf": pdf(DRAWING)})
    inputs = Inputs(["t.pdf"], InputOptions(), scratch=Path(), notify=print)
    Path("t.pdf").unlink()
    assert [record.text for record in inputs] == [TEXT]


def email_with(content, subtype="pdf"):
    message = EmailMessage()
    message["Subject"] = "s"
    message.set_content("See attached.")
    message.add_attachment(content, maintype="application", subtype=subtype, filename="a.pdf")
    return message


@pytest.mark.parametrize("subtype", ["pdf", "octet-stream"])
def test_a_pdf_is_read_with_the_email_that_it_is_attached_to(subtype):
    (record,) = read(email_with(pdf(DRAWING), subtype).as_bytes(), "t.eml")
    assert record.text == f"Subject: s\n\nSee attached.\n\nAttachment: a.pdf\n\n{TEXT}"


def test_so_is_one_within_the_version_that_is_not_read():
    message = EmailMessage()
    message.set_content("Plain.")
    message.make_alternative()
    message.attach(email_with(pdf(DRAWING)))
    assert read(message.as_bytes(), "t.eml")[0].text == f"Plain.\n\nAttachment: a.pdf\n\n{TEXT}"


def test_an_attached_scan_is_announced_and_the_email_is_read():
    assert read(email_with(pdf("")).as_bytes(), "t.eml", notes := [])[0].text == "Subject: s\n\nSee attached."
    assert [note.startswith("t.eml: a.pdf is a PDF without text") for note in notes] == [True]

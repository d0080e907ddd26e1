import os
from email.message import EmailMessage
from pathlib import Path

import pytest

import structgen
from structgen.documents import reading
from structgen.documents.files import File
from structgen.errors import InputError, OptionError
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.image_files import picture, saved
from tests.documents.office_files import paragraph, word_file
from tests.documents.pdf_files import pdf, placed

OFFICE = Path(__file__).parent / "office" / "samples"
CONTENTS = {
    "pdf": pdf(placed(["Ada paid"])),
    "png": saved(picture("Ada paid")),
    "docx": word_file(paragraph("Ada paid")),
    **{
        path.suffix[1:]: path.read_bytes()
        for path in (OFFICE / name for name in ("letter.odt", "workbook.xlsx", "workbook.ods"))
    },
}


def read(name, content, **options):
    write({name: content})
    return structgen.read(Path(name), **options)


@pytest.mark.parametrize("suffix", CONTENTS)
def test_a_file_is_known_by_its_content_or_by_a_suffix_in_any_case(suffix):
    texts = {read(name, CONTENTS[suffix]).text for name in (f"t.{suffix}", f"T.{suffix.upper()}", "download")}
    assert [bool(text) for text in texts] == [True]


@pytest.mark.parametrize(
    ("name", "content", "options", "text"),
    [
        ("t.txt", CONTENTS["pdf"], {}, "Ada paid"),
        ("t.xls", "<table><tr><td>Ada<td>5</table>", {}, "Ada  5"),
        ("t.xls", "<table><tr><td>Ada<td>5</table>".encode("utf-16"), {}, "Ada  5"),
        ("t.mht", "Content-Type: text/html\n\n<p>Ada", {}, "Ada"),
        ("t.xls", "Ada\t5\r\n", {}, "Ada\t5"),
        ("t.csv", "name,total\nAda,5\n", {}, "name,total\nAda,5"),
        ("t.txt", "<p>Ada</p>", {"input_format": "html"}, "Ada"),
        ("t.txt", "£5".encode("cp1252"), {"encoding": "cp1252"}, "£5"),
        ("t.txt", "", {}, ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_read_as_what_it_is(name, content, options, text):
    assert read(name, content, **options).text == text


def test_a_document_needs_its_file_no_longer():
    document = read("t.pdf", pdf("", placed(["Ada paid"])))
    os.remove("t.pdf")
    assert ([box.page for box in document.locate(0, 3)], len(document.pages)) == ([2], 2)


def test_an_emails_pages_are_those_of_its_attachments():
    message = EmailMessage()
    message.set_content("See attached.")
    for name in ("a.pdf", "b.png"):
        message.add_attachment(CONTENTS[name[2:]], maintype="application", subtype="octet-stream", filename=name)
    document = read("t.eml", message.as_bytes())
    assert [(it.number, it.attachment, it.is_scanned, document.text[it.start : it.end]) for it in document.pages] == [
        (1, "a.pdf", False, "Ada paid"),
        (2, "b.png", True, "Ada paid"),
    ]


@pytest.mark.parametrize("suffix", CONTENTS)
def test_a_file_that_is_cut_off_is_named_as_damaged(suffix):
    with pytest.raises(InputError, match=rf"^t\.{suffix} .*damaged"):
        read(f"t.{suffix}", CONTENTS[suffix][:200])


@pytest.mark.parametrize(
    ("path", "cause"), [("gone.pdf", "No such file"), (".", "Is a directory"), ("/dev/zero", "128 MiB")]
)
def test_what_is_no_file_is_refused(path, cause):
    with pytest.raises(InputError, match=cause) as raised:
        structgen.read(path)
    assert raised.value.place == path


@pytest.mark.parametrize(("name", "content"), [("t.txt", "a\n" * 5), ("t.eml", "Subject: s\n\na"), ("t.html", "a" * 9)])
def test_a_text_past_the_limit_is_refused(name, content, monkeypatch):
    monkeypatch.setattr(reading, "LONGEST_TEXT", 8)
    with pytest.raises(InputError, match="has over 8 characters"):
        reading.parsed(File(content.encode(), name))


@pytest.mark.parametrize(
    "options", [{"path": b"t"}, {"input_format": "docx"}, {"encoding": "hex"}, {"encoding": 1}, {"sheet": 1}]
)
def test_an_option_that_makes_no_sense_is_named(options):
    with pytest.raises(OptionError) as raised:
        structgen.read(**{"path": "t.txt"} | options)
    assert raised.value.option == next(iter(options))


def test_an_attachment_in_rtf_is_left_out_with_a_note():
    message = EmailMessage()
    message.set_content("See attached.")
    message.add_attachment(rb"{\rtf1 Ada}", maintype="application", subtype="rtf", filename="a.rtf")
    document = read("t.eml", message.as_bytes())
    assert (document.text, ["a.rtf is in RTF" in note for note in document.notes]) == ("See attached.", [True])

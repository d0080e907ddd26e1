import base64
import random
import textwrap
from email.message import EmailMessage

import pytest

from structgen.documents.attachments import MOST_ATTACHMENTS
from structgen.documents.document import Document, Word, single_page
from structgen.documents.emails import read_email
from structgen.documents.files import File
from structgen.documents.reading import parsed
from structgen.errors import InputError, MissingExtraError
from tests.documents.office_files import paragraph, word_file

HTML = "Content-Type: text/html\n\n<p>4711</p>"


def plain(text, *headers):
    return "\n".join(["Content-Type: text/plain", *headers, "", text])


def binary(kind, data, *headers):
    lines = [f"Content-Type: {kind}", "Content-Transfer-Encoding: base64", *headers]
    return "\n".join([*lines, "", base64.encodebytes(data).decode()])


def attached(name, data, kind="application/octet-stream"):
    return binary(kind, data, f'Content-Disposition: attachment; filename="{name}"')


def image(words=""):
    return binary("image/png", words.encode(), "Content-Disposition: inline")


def multipart(kind, *parts):
    boundary = f"{kind}{len(''.join(parts))}"
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={boundary}\n\n{body}--{boundary}--\n"


def read_attachment(file):
    """In place of OCR, an image's bytes are its text."""
    if not file.name.endswith(".png"):
        return parsed(file)
    if file.data.startswith(b"broken"):
        raise file.fault("is damaged.")
    return single_page([Word(file.data.decode(), (1, 2, 3, 4))], 10, 10)


def read(data, encoding=None):
    return read_email(File(data, "t.eml", encoding), read_attachment)


def mail(content, encoding="utf-8"):
    return read(f"Subject: s\n{content}".encode(encoding))


def test_an_email_reads_as_a_mail_program_shows_it():
    message = EmailMessage()
    message["From"], message["Subject"], message["X-Spam"] = "Zoë <z@example.com>", "Café", "no"
    message.set_content("Voilà " * 30, charset="latin-1", cte="quoted-printable")
    message.add_attachment(word_file(paragraph("4711")), "application", "octet-stream", filename="Rechnung März.docx")
    text = "From: Zoë <z@example.com>\nSubject: Café\n\n" + "Voilà " * 29 + "Voilà"
    assert read(message.as_bytes()) == Document(f"{text}\n\nAttachment: Rechnung März.docx\n\n4711")


@pytest.mark.parametrize(
    ("content", "body"),
    [
        (multipart("mixed", plain("See:"), image(), plain("4711")), "See:\n\n4711"),
        (multipart("alternative", HTML, plain("No. 4711")), "No. 4711"),
        (multipart("alternative", plain(" "), HTML), "4711"),
        (multipart("alternative", plain(""), multipart("related", HTML, image())), "4711"),
        (multipart("mixed", multipart("alternative", plain("a"), HTML), plain("b")), "a\n\nb"),
        (
            multipart("mixed", plain("FYI"), "Content-Type: message/rfc822\n\nSubject: old\n\n4711"),
            "FYI\n\nSubject: old\n\n4711",
        ),
        (
            multipart("report", plain("a"), "Content-Type: message/delivery-status\n\nStatus: 5.1.1\n"),
            "a\n\nStatus: 5.1.1",
        ),
        (multipart("signed", plain("a"), binary("application/pkcs7-signature", b"\0\0\0")), "a"),
        ("Content-Type: text/html; name=a.html\n\n<p>4711", "4711"),
    ],
)
def test_every_text_part_is_read_once(content, body):
    assert mail(content) == Document(f"Subject: s\n\n{body}")


@pytest.mark.parametrize(
    ("part", "name", "text"),
    [
        (attached("a.txt", b"log"), "a.txt", "log"),
        (plain("log", "Content-Disposition: attachment"), "unnamed.txt", "log"),
        (plain("log", "Content-Disposition: inline; filename=a.log"), "a.log", "log"),
        (attached("bill", b"<p>4711", "text/html"), "bill.html", "4711"),
        (attached("a.csv", "ж;1".encode("koi8-r"), "text/csv; charset=koi8-r"), "a.csv", "ж;1"),
        (binary("application/msword; name=a.docx", word_file(paragraph("4711"))), "a.docx", "4711"),
        (image("Total"), "unnamed.png", "Total"),
        (attached("a.eml", b"Subject: old\n\n4711"), "a.eml", "Subject: old\n\n4711"),
        (attached("a.eml", b"Subject: old\n\n4711", "message/rfc822"), "a.eml", "Subject: old\n\n4711"),
        (attached("=?windows-874?B?5LfC?=.txt", b"log"), "ไทย.txt", "log"),
        (attached("Zoë.txt", b"log"), "Zoë.txt", "log"),
    ],
)
@pytest.mark.parametrize(
    "around",
    [
        lambda part: multipart("mixed", plain("a"), part),
        lambda part: multipart("alternative", plain("a"), multipart("mixed", HTML, part, HTML)),
    ],
)
def test_an_attachment_is_read_wherever_it_is(around, part, name, text):
    document = mail(around(part))
    assert (document.text, document.notes) == (f"Subject: s\n\na\n\nAttachment: {name}\n\n{text}", ())


def test_an_alternative_that_is_only_an_attachment_does_not_replace_the_text():
    assert mail(multipart("alternative", multipart("mixed", attached("a.txt", b"log")), HTML)).text.endswith("4711")


def test_pages_are_numbered_through_and_name_their_attachment():
    document = mail(multipart("mixed", plain("a"), attached("a.png", b"one"), attached("b.png", b"two")))
    assert [(page.number, page.attachment) for page in document.pages] == [(1, "a.png"), (2, "b.png")]
    assert [box.page for box in document.locate(len(document.text) - 3, len(document.text))] == [2]


@pytest.mark.parametrize(
    ("part", "note"),
    [
        (attached("scan.png", b"broken"), "t.eml: scan.png is damaged. The email is read without it."),
        (attached("scan.png", b""), "t.eml: scan.png has no text. The email is read without it."),
        (binary("audio/basic", b"\0\0\0\1" * 9, "Content-Disposition: inline"), "t.eml: unnamed.au is "),
        (attached("a.txt", b"4711")[:-4], "t.eml: a.txt is damaged: its base64 text is cut short."),
        (multipart("alternative", plain(""), plain("")).rsplit("--", 2)[0], "may be cut off"),
    ],
)
def test_no_part_is_left_out_without_a_note(part, note):
    document = mail(multipart("mixed", plain("a"), part))
    assert document.text == "Subject: s\n\na"
    assert [note in found for found in document.notes] == [True]


def test_nor_is_a_version_of_another_kind():
    document = mail(multipart("alternative", plain("a"), HTML, "Content-Type: text/calendar\n\nBEGIN:VCALENDAR"))
    assert document == Document("Subject: s\n\na", notes=("t.eml: its version as text/calendar is not read.",))


def test_logos_that_cannot_be_read_share_a_note():
    document = mail(multipart("related", HTML, *(image(f"broken {number}") for number in range(10))))
    assert document.notes == ("t.eml: unnamed.png is damaged. The email is read without it and 9 more of its images.",)


def test_a_logo_is_read_once():
    assert mail(multipart("related", HTML, image("Acme"), image("Acme"))).text.count("Acme") == 1


def test_a_reader_that_breaks_down_fails_its_attachment_alone():
    document = read_email(
        File(multipart("mixed", plain("a"), attached("a.pdf", b"x")).encode(), "t.eml"), lambda _: 1 / 0
    )
    assert document.text == "a"
    assert document.notes[0].startswith("t.eml: a.pdf cannot be read")


def test_an_email_that_is_only_a_photo_names_the_extra_that_it_needs():
    def without_ocr(file):
        raise MissingExtraError("Install the ocr extra.")

    with pytest.raises(MissingExtraError):
        read_email(File(multipart("mixed", plain(""), image("Total")).encode(), "t.eml"), without_ocr)


@pytest.mark.parametrize(
    ("parameters", "lines", "text"),
    [
        ("format=flowed", "IBAN DE89 \n3704 0044\nnext", "IBAN DE89 3704 0044\nnext"),
        ('Format="Flowed"; DelSp=Yes', "47 \n11 and  \nmore", "4711 and more"),
        ("format=flowed", " From a \n  b\n >c", "From a  b\n>c"),
        ("format=flowed", "> a \n> b \n>> c \n>>d\n>\ne", "> a b \n>> c d\n>\ne"),
        ("format=flowed", "a \n-- \nZoe", "a \n-- \nZoe"),
        ("format=fixed", "a \nb = \nc", "a \nb = \nc"),
    ],
)
def test_flowed_lines_are_joined(parameters, lines, text):
    assert (
        mail(f"Content-Type: text/plain; {parameters}\n\n{lines}".replace("\n", "\r\n")).text == f"Subject: s\n\n{text}"
    )


def test_a_flowed_text_is_the_same_at_any_width():
    chance = random.Random(0)
    text = " ".join(chance.choice(["1 250,00", ">", "From", "--x", "INV-4711"]) for _ in range(100))
    for width in range(5, 40):
        lines = " \n ".join(textwrap.wrap(text, width, drop_whitespace=False))
        assert mail(f"Content-Type: text/plain; format=flowed; delsp=yes\n\n {lines}").text == f"Subject: s\n\n{text}"


@pytest.mark.parametrize("end", ["\r", " \n", "\t\r\n", "\r\n", "\r\r\n"])
def test_a_soft_break_joins_its_lines_however_they_end(end):
    assert mail(plain(f"47={end}11", "Content-Transfer-Encoding: quoted-printable ")).text == "Subject: s\n\n4711"


def test_without_an_empty_line_no_line_is_taken_for_a_header():
    assert mail("Order: 4711\nhello").text == "Subject: s\nOrder: 4711\nhello"


def test_a_subject_alone_is_a_text():
    assert mail("\n").text == "Subject: s"


def nested(depth):
    return "Content-Type: message/rfc822\n\n" * depth + plain("a")


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (multipart("mixed", plain("4711")).replace("boundary=", "boundary=X;"), "its boundary, 'X'"),
        (multipart("mixed", image()), "no text part"),
        (multipart("mixed", plain(""), image()), "no text part"),
        (multipart("mixed", plain(""), attached("a.png", b"broken")), "no text part. t.eml: a.png is damaged"),
        ("Content-Type: application/pkcs7-mime\n\nAAAA", "encrypted"),
        ("Content-Type: multipart/encrypted; boundary=a\n\n--a\n\nVersion: 1\n--a--", "encrypted"),
        (plain("NDcxM", "Content-Transfer-Encoding: base64"), "cut short"),
        (multipart("mixed", *[plain("a")] * 1001), "over 1,000 parts"),
        (nested(60), "nested over 50 deep"),
        (nested(990), "nested over 50 deep"),
    ],
    ids=range(10),
)
def test_an_email_whose_text_cannot_be_had_fails(content, error):
    with pytest.raises(InputError, match=error):
        mail(content)


def test_attachments_are_bounded_in_depth_and_in_number():
    content = plain("innermost")
    for _ in range(7):
        content = multipart("mixed", plain("a"), attached("a.eml", content.encode()))
    assert "lies within over 5 other files" in mail(content).notes[0]
    inner = attached("a.eml", multipart("mixed", plain("a"), *[attached("a.txt", b"log")] * 150).encode())
    document = mail(multipart("mixed", inner, inner))
    assert document.text.count("Attachment: ") == MOST_ATTACHMENTS
    assert "no more than 200" in document.notes[0]


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("iso-8859-1", "cp1252", "O’Brien paid €5"),
        ("us-ascii", "cp1252", "O’Brien paid €5"),
        ("us-ascii", "utf-8", "O’Brien paid €5"),
        ("unknown-8bit", "cp1252", "José"),
        ("gb2312", "gbk", "朱镕基"),
        ("windows-874", "cp874", "ไทย"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("windows-31j", "cp932", "①㈱"),
        ("iso-2022-jp", "iso2022-jp", "請求書"),
    ],
)
def test_a_charset_is_read_as_it_was_meant(declared, encoding, text):
    subject = f"=?{declared}?B?{base64.b64encode(text.encode(encoding)).decode()}?="
    content = f"Subject: {subject}\nTo: {text}\nContent-Type: text/plain; charset={declared}\n\n{text}"
    assert read(content.encode(encoding)).text.replace('"', "") == f"To: {text}\nSubject: {text}\n\n{text}"


@pytest.mark.parametrize(
    "subject", ["Zoë’s".encode(), "Zoë’s".encode("cp1252"), b"=?iso-8859-1?Q?Zo=EB?=\n =?iso-8859-1?Q?=92s?="]
)
def test_so_is_that_of_a_header(subject):
    assert read(b"Subject: " + subject + b"\n\nhi").text == "Subject: Zoë’s\n\nhi"


@pytest.mark.parametrize("sender", ["a@", "<", '"', "Zoe <z@[", "=?utf-8?B?/?= <z@example.com>", "=?utf-8?Q?=00=FF?="])
def test_an_odd_header_does_not_fail_the_email(sender):
    text = read(f"From: {sender}\n\n4711".encode()).text
    assert text.encode().endswith(b"\n\n4711")
    assert "\0" not in text


def test_a_named_encoding_applies_where_none_is_declared():
    assert read("Subject: Да\n\nПривет".encode("cp1251"), "cp1251") == Document("Subject: Да\n\nПривет")

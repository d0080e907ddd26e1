from email.message import EmailMessage

import pytest

from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.documents.test_inputs import read

IMAGE = "Content-Type: image/png\nContent-Disposition: inline\n\nAAAA"
HTML = "Content-Type: text/html\n\n<p>4711</p>"


def plain(text, *headers):
    return "\n".join(["Content-Type: text/plain", *headers, "", text])


def multipart(kind, *parts):
    body = "".join(f"--{kind}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n{body}--{kind}--\n"


def record_of(content, encoding="utf-8", **options):
    return read(f"Subject: s\n{content}".encode(encoding), "t.eml", **options)[0]


def test_an_email_reads_as_a_mail_program_shows_it():
    message = EmailMessage()
    message["From"], message["Subject"], message["X-Spam"] = "Zoë <z@example.com>", "Café", "no"
    message.set_content("Voilà " * 30, charset="latin-1", cte="quoted-printable")
    message.add_attachment(b"\0" * 100, maintype="image", subtype="png")
    text = "From: Zoë <z@example.com>\nSubject: Café\n\n" + "Voilà " * 29 + "Voilà"
    assert read(message.as_bytes(), "t.eml")[0].text == text


@pytest.mark.parametrize(
    ("content", "body"),
    [
        (multipart("mixed", plain("See:"), IMAGE, plain("4711")), "See:\n\n4711"),
        (multipart("mixed", plain("a"), plain("log", "Content-Disposition: attachment")), "a"),
        (multipart("alternative", HTML, plain("No. 4711")), "No. 4711"),
        (multipart("alternative", plain(" "), HTML), "4711"),
        (multipart("alternative", plain(""), multipart("related", HTML, IMAGE)), "4711"),
        (multipart("mixed", multipart("alternative", plain("a"), HTML), plain("b")), "a\n\nb"),
        (
            multipart("mixed", plain("FYI"), "Content-Type: message/rfc822\n\nSubject: old\n\n4711"),
            "FYI\n\nSubject: old\n\n4711",
        ),
    ],
)
def test_every_text_part_is_read_once(content, body):
    assert record_of(content).text == f"Subject: s\n\n{body}"


def test_an_attachment_that_is_not_read_is_announced():
    scan = "Content-Type: image/png\nContent-Disposition: attachment; filename=scan.png\n\nAAAA"
    signature = "Content-Type: application/pkcs7-signature\nContent-Disposition: attachment\n\nAAAA"
    read(multipart("mixed", plain("a"), IMAGE, scan, signature).encode(), "t.eml", notes := [])
    assert notes == ["t.eml: the attachment 'scan.png' is not read, since it is no PDF or email."]


@pytest.mark.parametrize("end", ["\r", " \n", "\t\r\n", "\r\n", "\r\r\n"])
def test_a_soft_break_joins_its_lines_however_they_end(end):
    content = plain(f"47={end}11", "Content-Transfer-Encoding: quoted-printable ")
    assert record_of(content).text == "Subject: s\n\n4711"


def test_without_an_empty_line_no_line_is_taken_for_a_header():
    assert record_of("Order: 4711\nhello\n").text == "Subject: s\nOrder: 4711\nhello"


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (multipart("mixed", plain("4711")).replace("boundary=mixed", "boundary=X"), "its boundary, 'X'"),
        (multipart("mixed", IMAGE), "no text part"),
        ("Content-Type: application/pkcs7-mime\n\nAAAA", "no text part"),
        (plain("NDcxM", "Content-Transfer-Encoding: base64"), "cut short"),
        ("Content-Type: text/plain; charset=utf-8\n\nJosé", "declares utf-8, in which the byte 0xE9"),
        ("\nÏðèâåò", "--encoding"),
    ],
)
def test_an_email_whose_text_cannot_be_had_fails(content, error):
    assert error in record_of(content, "cp1252").error


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("; charset=iso-8859-1", "cp1252", "O’Brien paid €5"),
        ("; charset=us-ascii", "cp1252", "O’Brien paid €5"),
        ("; charset=us-ascii", "utf-8", "O’Brien paid €5"),
        ("; charset=unknown-8bit", "cp1252", "José"),
        ("", "cp1252", "José"),
        ("; charset=gb2312", "gbk", "朱镕基"),
    ],
)
def test_a_charset_is_read_as_it_was_meant(declared, encoding, text):
    assert record_of(f"Content-Type: text/plain{declared}\n\n{text}", encoding).text == f"Subject: s\n\n{text}"


@pytest.mark.parametrize("subject", ["Zoë’s".encode(), "Zoë’s".encode("cp1252"), b"=?iso-8859-1?Q?Zo=EB=92s?="])
def test_so_is_that_of_a_header(subject):
    assert read(b"Subject: " + subject + b"\n\nhi", "t.eml")[0].text == "Subject: Zoë’s\n\nhi"


def test_a_named_encoding_applies_where_none_is_declared():
    assert record_of("\nПривет", "cp1251").error
    assert read("Subject: Да\n\nПривет".encode("cp1251"), "t.eml", encoding="cp1251")[0].text == "Subject: Да\n\nПривет"

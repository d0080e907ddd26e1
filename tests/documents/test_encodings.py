import codecs
import random
import re
from contextlib import suppress

import pytest

from structgen.documents import encodings
from structgen.documents.encodings import decode
from structgen.documents.files import File
from structgen.errors import InputError, worded
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.test_inputs import open_inputs, read

WESTERN = ["José", "Zoë", "Müller", "€5", "O’Brien", "São Paulo", "Øresund", "Peña", "voilà", "25°C", "© 2024", "§ 14"]
WESTERN += ["Veuillez régler la facture à Hélène dès réception.", "The customer’s total is £57.42 – due on Friday."]
OTHERS = [
    *[("cp1250", text) for text in ["Łódź", "Paweł", "120 zł", "Zażółć gęślą jaźń", "Proszę o kontakt"]],
    ("cp1250", "Děkujeme za objednávku, částka 120 Kč"),
    ("cp1250", "Köszönjük a megrendelést, fizetési határidő"),
    ("cp1251", "Привет мир"),
    ("koi8-r", "Счет на оплату от 3 марта"),
    ("cp1253", "Καλημέρα κόσμε"),
    ("cp1254", "Siparişiniz için teşekkür ederiz"),
    ("cp1255", "תודה על ההזמנה שלך"),
    ("cp932", "請求書を送付いたします。①"),
    ("gbk", "发票已经寄出，请查收。"),
    ("cp949", "주문해 주셔서 감사합니다"),
    ("mac-roman", "Veuillez trouver la facture à régler avant le 3 février."),
]
SETTINGS = [
    "{}",
    "id,name,amount\n1,Smith,12.50\n2,{},7.00\n",
    "Dear customer,\nPlease note that {} is on the invoice.\n",
]


def text_of(data, declared=None, encoding=None):
    return decode(File(data, "t.txt", encoding), declared).text


@pytest.mark.parametrize(("encoding", "words"), [("cp1252", text) for text in WESTERN] + OTHERS)
def test_a_code_page_is_found_from_a_few_words(encoding, words):
    texts = [setting.format(words) for setting in SETTINGS]
    assert [text_of(text.encode(encoding)) for text in texts] == texts


@pytest.mark.parametrize(("encoding", "last"), [("cp1252", "Zoë"), ("cp1250", "Michał"), ("cp1251", "Иванов")])
def test_the_only_accent_may_be_in_the_last_row(encoding, last):
    table = "id,text\n" + "1,the order was shipped on time\n" * 10_000 + f"2,{last}\n"
    assert read(table.encode(encoding))[-1].text == last


def test_a_guess_shows_a_word():
    assert decode(File("Dear\nMichał Wałęsa".encode("cp1250"), "t.txt")).notes == (
        "t.txt: it is not UTF-8, so it is read as Windows-1250, which gives 'Michał' on line 2. "
        "If that is wrong, name its encoding.",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["Zoë paid 5 €\nin Łódź", "Привет, мир, 2026\nи всё", "plain text\nonly"])
def test_unicode_is_never_guessed_at_or_overruled(encoding, text):
    document = decode(File((text.replace("\n", "\r\n") + "\x1a").encode(encoding), "t.txt", "cp1251"), "koi8-r")
    assert (document.text, document.notes) == (text, ())


@pytest.mark.parametrize("text", ["CAFÉ’S menu", "le CAFÉ\xa0: bon", "„Gruß“", "«\xa0café\xa0»"])
def test_a_line_of_windows_1252_that_is_utf_8_by_accident_is_still_windows_1252(text):
    assert [record.text for record in read(f"id,text\n1,José\n2,{text}\n".encode("cp1252"))] == ["José", text]


@pytest.mark.parametrize("text", ["voilà", "Paweł", "Добрый день"])
def test_true_utf_8_among_windows_1252_is_not_garbled(text):
    *bad, good = read("text\nJosé\nZoë\nMüller\n".encode("cp1252") + text.encode())
    assert (good.text, ["name its encoding" in record.error for record in bad]) == (text, [True] * 3)


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_a_stray_byte_is_named_with_its_line(mark):
    with pytest.raises(InputError) as caught:
        text_of(mark + "Zoë\rvoilà\r\n".encode() + b"caf\xe9")
    assert worded(caught.value, option=lambda option: f"--{option.name}") == (
        "t.txt: line 3: the byte 0xE9 is not valid UTF-8. Save the file as UTF-8, or name its --encoding."
    )


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("latin1", "cp1252", "O’Brien paid €5"),
        ("latin_1", "cp1252", "O’Brien paid €5"),
        (" ISO-8859-9", "cp1254", "Ağa’ya"),
        ("windows-874", "cp874", "ก€"),
        ("tis-620", "cp874", "ก€"),
        ("iso-8859-8-i", "iso8859-8", "אב"),
        ("windows-31j", "cp932", "①㈱"),
        ("shift_jis", "cp932", "①㈱"),
        ("gb2312", "gb18030", "朱镕基𠮷"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("euckr", "cp949", "똠방"),
        ("utf-7", "utf-7", "Zoë"),
        ("iso-2022-kr", "iso2022_kr", "서울"),
        ("iso-2022-jp", "iso2022_jp", "東京"),
        ("ibm852", "cp852", "ł"),
        ("utf-16be", "utf-16-be", "é1"),
    ],
)
def test_a_declared_charset_is_read_as_it_was_meant(declared, encoding, text):
    document = decode(File(text.encode(encoding), "t.eml", "koi8-r"), declared)
    assert (document.text, document.notes) == (text, ())


@pytest.mark.parametrize(
    "declared",
    [
        "us-ascii",
        "utf-8",
        "utf-16",
        "unknown-8bit",
        "",
        "a\0",
        "\udce9",
        "hex",
        "rot13",
        "idna",
        "unicode_escape",
        "undefined",
    ],
)
def test_a_label_that_says_nothing_counts_as_none(declared):
    assert text_of("Да \\u0041".encode("cp1251"), declared, "cp1251") == "Да \\u0041"


def test_a_named_encoding_applies_only_where_a_file_is_not_unicode():
    write({"a.txt": "Привет".encode("cp1251"), "b.txt": "Привет", "c.txt": "Привет".encode("utf-16")})
    assert [record.text for record in open_inputs(["a.txt", "b.txt", "c.txt"], encoding="cp1251")] == ["Привет"] * 3


@pytest.mark.parametrize("end", [b"\0", b"\0" * 6, b"\0" * 500, b"\x1a"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_padding_makes_no_text_binary(end, encoding):
    assert text_of("BMW für José".encode(encoding) + end) == "BMW für José"


def test_a_binary_file_is_refused_as_such():
    with pytest.raises(InputError, match=r"t\.txt is binary, not text"):
        text_of(random.Random(0).randbytes(5000))


def test_any_bytes_give_a_clean_text_or_an_input_error():
    rng = random.Random(0)
    pieces = [
        b"a",
        b" ",
        b"\r",
        b"\n",
        b"\0",
        b"\xe9",
        b"\x81",
        b"\xc3\xa9",
        b"\xff\xfe",
        b"\xef\xbb\xbf",
        b"+2AA-",
        b"\x1b$B",
    ]
    for _ in range(500):
        with suppress(InputError):
            text = text_of(
                b"".join(rng.choices(pieces, k=rng.randint(0, 9))), rng.choice([None, None, "utf-7", "sjis"])
            )
            assert not re.search("[\0\r\ud800-\udfff]", text)


def test_a_line_past_the_limit_refuses_its_table(monkeypatch):
    monkeypatch.setattr(encodings, "LONGEST_TEXT", 8)
    with pytest.raises(InputError, match="line 2 has over 8 characters"):
        read("text\n" + "a" * 9)

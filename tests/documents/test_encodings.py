import pytest

from structgen.documents import encodings as decoding
from structgen.errors import InputError
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.test_inputs import open_inputs, read


@pytest.mark.parametrize("text", ["CAFÉ’S menu", "le CAFÉ\xa0: bon", "„Gruß“", "«\xa0café\xa0»", "”PÅ”"])
def test_windows_1252_that_is_utf_8_by_accident_is_still_windows_1252(text):
    assert [record.text for record in read(f"id,text\n1,José\n2,{text}\n".encode("cp1252"))] == ["José", text]
    assert read(text.encode("cp1252"), "t.txt", encoding="cp1252")[0].text == text


def test_true_utf_8_among_windows_1252_is_not_garbled():
    *bad, good = read("text\nJosé\nZoë\nMüller\n".encode("cp1252") + "voilà\n".encode())
    assert (good.text, ["--encoding" in record.error for record in bad]) == ("voilà", [True] * 3)


def test_a_line_past_the_limit_refuses_its_table(monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_TEXT", 8)
    with pytest.raises(InputError, match="line 2 has over 8 characters"):
        read("text\n" + "a" * 9)


def test_a_named_encoding_applies_only_where_a_file_is_not_unicode():
    write({"a.txt": "Привет".encode("cp1251"), "b.txt": "Привет", "c.txt": "Привет".encode("utf-16")})
    assert [record.text for record in open_inputs(["a.txt", "b.txt", "c.txt"], encoding="cp1251")] == ["Привет"] * 3

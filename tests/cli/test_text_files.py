import codecs
import sys

import pytest

from structgen.cli.text_files import MAX_FILE_BYTES, expanded, read_text, read_whole
from structgen.errors import InputError

TEXT = 'root ::= "é" |\n\t"😀"\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        codecs.BOM_UTF8 + TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
    ],
)
def test_every_way_of_saving_a_text_reads_the_same(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    assert read_text(tmp_path / "file") == TEXT


def test_line_ends_can_be_kept(tmp_path):
    (tmp_path / "file").write_bytes(b"a\r\nb\n")
    assert read_whole(tmp_path / "file") == "a\r\nb\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\ncafé\n".encode("cp1252"), "line 2: the byte 0xE9 is not valid UTF-8"),
        ("ab".encode("utf-16")[:-1], "UTF-16"),
    ],
)
def test_another_encoding_is_refused_and_not_guessed(tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(InputError, match=f"file: .*{message}"):
        read_text(tmp_path / "file")


def test_a_file_that_is_too_large_to_be_meant_is_refused(tmp_path):
    with (tmp_path / "model.gguf").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="gguf is over the limit of 32 MiB"):
        read_text(tmp_path / "model.gguf")


@pytest.mark.parametrize(("platform", "names"), [("win32", ["a.txt", "b.txt", "-"]), ("linux", ["*.txt", "-"])])
def test_patterns_are_expanded_only_where_the_shell_has_not(tmp_path, monkeypatch, platform, names):
    monkeypatch.chdir(tmp_path)
    for name in "b.txt", "a.txt":
        (tmp_path / name).touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found = expanded(["*.txt", "-"])
    assert found == names


@pytest.mark.parametrize(("name", "message"), [("missing", "missing: No such file"), ("", "Is a directory")])
def test_what_is_not_a_file_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / name)

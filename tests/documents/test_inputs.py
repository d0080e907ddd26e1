import os
import re
from pathlib import Path

import pytest

from structgen.documents import encodings as decoding
from structgen.documents import texts
from structgen.documents.inputs import InputOptions, Inputs
from structgen.documents.records import InputFormat
from structgen.errors import InputError, OptionError
from tests.cli.running import in_scratch_folder, write  # noqa: F401


def read(content, name="t.csv", notes=None, **options):
    write({name: content})
    return open_inputs([name], notes, **options)


def open_inputs(names, notes=None, own=(), **options):
    notify = ([] if notes is None else notes).append
    return list(Inputs(names, InputOptions(**options), scratch=Path(), own=own, notify=notify))


@pytest.mark.parametrize(
    ("name", "content"), [("t.txt", "a" * 9), ("t.txt", "a\n" * 5), ("t.eml", "Subject: s\n\na"), ("t.html", "a" * 9)]
)
def test_a_text_past_the_limit_fails_alone(name, content, monkeypatch):
    for module in (decoding, texts):
        monkeypatch.setattr(module, "LONGEST_TEXT", 8)
    assert "has over 8 characters" in read(content, name)[0].error


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a, b\r\n\r\nc\r\n", {}, ["a, b\n\nc"]),
        ("a, b\n\nc\n", {"format": InputFormat.lines}, ["a, b", "c"]),
        ('{"text": "a"}\n{"text": "b"}\n', {}, ["a", "b"]),
        ('```jsonl\n{"text": "a"}\n```\n', {}, ["a"]),
        ('{"text": "a"}\n', {"format": InputFormat.text}, ['{"text": "a"}']),
        ("id\tbody\r\n1\ta\r\n".encode("utf-16"), {"column": "body"}, ["a"]),
    ],
)
def test_content_and_options_say_what_a_txt_file_is(content, options, expected):
    assert [record.text for record in read(content, "t.txt", **options)] == expected


def test_a_folder_is_read_in_order_and_a_stray_file_fails_alone():
    write({"in/10.txt": "ten", "in/2.txt": "two", "in/a/t.csv": "text\nrow", "in/b.png": b"\x89PNG"})
    write({"in/.git/x": "hidden", "in/Thumbs.db": "clutter", "in/out.jsonl": "ours"})
    os.mkfifo("in/pipe")
    assert [
        (record.source, record.text or record.error) for record in open_inputs(["in"], own=[Path("in/out.jsonl")])
    ] == [
        ("in/2.txt", "two"),
        ("in/10.txt", "ten"),
        ("in/a/t.csv:2", "row"),
        ("in/b.png", "the file is an image, not text. Convert it to text, PDF or CSV first."),
    ]


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=re.escape("gone.txt: No such file")):
        open_inputs(["gone.txt"])


@pytest.mark.parametrize(("later", "message"), [("text\na\nb\nc\n", "changed during"), ("text\na\n", "lost records")])
def test_an_input_that_changes_during_the_run_is_noticed(later, message):
    write({"t.csv": "text\na\nb\n"})
    inputs = Inputs(["t.csv"], InputOptions(), scratch=Path(), notify=print)
    write({"t.csv": later})
    with pytest.raises(InputError, match=message):
        list(inputs)


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": ";;"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"column": " "},
        {"column": "a", "format": InputFormat.lines},
    ],
)
def test_options_that_make_no_sense_are_refused(options):
    with pytest.raises(OptionError, match=f"^{next(iter(options))}"):
        InputOptions(**options)

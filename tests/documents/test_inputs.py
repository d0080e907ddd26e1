import os
import re
from pathlib import Path

import openpyxl
import pytest

from structgen.documents.formats import InputFormat
from structgen.documents.inputs import InputOptions, Inputs
from structgen.documents.texts import as_record
from structgen.errors import InputError, OptionError
from tests.cli.running import in_scratch_folder, write  # noqa: F401


def read(content, name="t.csv", notes=None, **options):
    write({name: content})
    return open_inputs([name], notes, **options)


def open_inputs(names, notes=None, own=(), **options):
    notify = ([] if notes is None else notes).append
    return list(map(as_record, Inputs(names, InputOptions(**options), scratch=Path(), own=own, notify=notify)))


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
    write({"in/10.txt": "ten", "in/2.txt": "two", "in/a/t.csv": "text\nrow", "in/b.png": b""})
    write({"in/.git/x": "hidden", "in/Thumbs.db": "clutter", "in/out.jsonl": "ours"})
    os.mkfifo("in/pipe")
    os.truncate("in/b.png", 2**27 + 1)
    assert [
        (record.source, record.text or record.error) for record in open_inputs(["in"], own=[Path("in/out.jsonl")])
    ] == [
        ("in/2.txt", "two"),
        ("in/10.txt", "ten"),
        ("in/a/t.csv:2", "row"),
        ("in/b.png", "the file is over 128 MiB."),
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


def test_a_file_is_parsed_when_its_turn_comes_and_only_once():
    write({"t.html": "<p>before"})
    [item] = Inputs(["t.html"], InputOptions(), scratch=Path(), notify=print)
    write({"t.html": "<p>after"})
    assert item.read().text == "after"
    Path("t.html").unlink()
    assert item.read().text == "after"


def test_notes_past_the_tenth_are_counted():
    write({f"in/{number}.csv": "Title\nid,text\n1,a\n" for number in range(13)})
    Inputs(["in"], InputOptions(), scratch=Path(), notify=(notes := []).append).end_notes()
    assert (len(notes), notes[-1]) == (11, "and 3 more notes on how files were read.")


def test_a_workbook_is_one_document_unless_a_column_is_named():
    book = openpyxl.Workbook()
    for row in [["id", "Body"], [1, "Ada"], [2, "Bo"]]:
        book.active.append(row)
    book.save("t.xlsx")
    assert [record.text for record in open_inputs(["t.xlsx"])] == ["id  Body\n1  Ada\n2  Bo"]
    assert [record.cells for record in open_inputs(["t.xlsx"], column="body")] == [
        {"id": "1", "Body": "Ada"},
        {"id": "2", "Body": "Bo"},
    ]
    with pytest.raises(InputError, match="has no column 'other'"):
        open_inputs(["t.xlsx"], column="other")
    write({"in/1.xlsx": Path("t.xlsx").read_bytes(), "in/2.xlsx": b"PK\x03\x04", "in/3.csv": "other\nCy"})
    lacking, damaged, row = open_inputs(["in"], column="other")
    assert ("no column 'other'" in lacking.error, "damaged" in damaged.error, row.text) == (True, True, "Cy")

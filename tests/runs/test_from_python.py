"""Whole runs, with a scripted model that answers with each text's first word."""

import csv
import datetime
import json
import os
import sys
import threading
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import openpyxl
import pyarrow.parquet as pq
import pytest
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, computed_field, field_validator

import structgen
from structgen.documents import texts
from structgen.errors import CancelledError, MissingExtraError, OptionError, OutputError
from structgen.runs import destination
from structgen.runs.workbook import WorkbookWriter
from structgen.testing import ScriptedModel
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401
from tests.documents.pdf_files import pdf, placed
from tests.tiny_models import write_model

WORD = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
OUTPUTS = ["out.jsonl", "out.csv", "out.xlsx", "out.parquet"]


class Bill(BaseModel):
    word: str
    total: Decimal = Decimal("9.50")
    tags: list[str] = ["new"]
    due: datetime.date = datetime.date(2026, 3, 3)

    @field_validator("word")
    @classmethod
    def shout(cls, word):
        return word.upper()

    @computed_field
    def length(self) -> int:
        return len(self.word)


@pytest.fixture
def asked():
    return []


@pytest.fixture
def model(asked):
    def reply(prompt):
        asked.append(word := prompt.rpartition("Text: ")[2].split("<|")[0].split()[0])
        return json.dumps({"word": word})

    with ScriptedModel(reply, n_parallel=1) as model:
        yield model


@pytest.fixture
def stop_after(monkeypatch):
    """Makes the next run stop once it has written this many rows."""

    def arm(count):
        finish = destination.Run.finish

        def stopping(run, on_row):
            monkeypatch.setattr(destination.Run, "finish", finish)
            left = iter(range(count - 1))
            with pytest.raises(StopIteration):
                finish(run, lambda *_: next(left))

        monkeypatch.setattr(destination.Run, "finish", stopping)

    return arm


def rows_of(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    if name.endswith(".xlsx"):
        header, *rows = openpyxl.load_workbook(name)["records"].values
        return [dict(zip(header, row, strict=True)) for row in rows]
    with open(name, encoding="utf-8", newline="") as file:
        return list(map(json.loads, file) if name.endswith("jsonl") else csv.DictReader(file))


def words(name):
    return [row["word"] for row in rows_of(name)]


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_stopped_run_resumes_in_each_format(name, model, asked, stop_after):
    write({f"in/{number}.txt": f"w{number} more" for number in range(6)} | {"in/6.txt": " "})
    stop_after(2)
    structgen.extract_files("in", WORD, name, model=model)
    assert words(name) == ["w0", "w1"]
    asked.clear()
    summary = structgen.extract_files([Path("in")], WORD, name, model=model)
    assert (summary.records, summary.failed, summary.resumed) == (7, 1, 2)
    assert (words(name)[:6], asked) == ([f"w{number}" for number in range(6)], ["w2", "w3", "w4", "w5"])


def test_a_row_is_what_extract_returns(model):
    write({"a.txt": "ada paid"})
    for name in OUTPUTS:
        structgen.extract_files("a.txt", Bill, name, model=model)
    [row] = rows_of("out.jsonl")
    assert Bill(**row) == model.extract("ada paid", Bill).value
    fields = [[rows_of(name)[0][key] for key in ("word", "total", "tags", "due", "length")] for name in OUTPUTS]
    assert fields == [
        ["ADA", 9.5, ["new"], "2026-03-03", 3],
        ["ADA", "9.50", '["new"]', "2026-03-03", "3"],
        ["ADA", 9.5, "new", datetime.datetime(2026, 3, 3), 3],
        ["ADA", "9.50", ["new"], "2026-03-03", 3],
    ]


def test_parquet_has_the_inputs_columns_and_typed_notes(model):
    write({"t.jsonl": '{"id": 1.50, "text": "ada"}\n{"text": "", "half": "\\ud800"}\n'})
    structgen.extract_files("t.jsonl", WORD, "out.parquet", model=model)
    first, second = rows_of("out.parquet")
    assert first.items() >= {"id": "1.50", "half": None, "_source": "t.jsonl:1", "_version": 1, "_error": None}.items()
    assert (type(first["_confidence"]), json.loads(first["_spans"])) == (float, {"/word": [0, 3]})
    assert (second["word"], second["half"], second["_error"]) == (None, "\\ud800", "the text is empty")


def test_parquet_names_its_extra_before_any_work(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "structgen.runs.parquet", raising=False)
    write({"a.txt": "ada"})
    with pytest.raises(MissingExtraError, match=r"\[parquet\] extra"):
        structgen.extract_files("a.txt", WORD, "out.parquet", model=model)
    assert os.listdir() == ["a.txt"]


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("resume", [{"reuse": True, "overwrite": True}, {}], ids=["the same call", "a plain call"])
def test_a_run_that_replaces_what_it_reuses_keeps_it_when_stopped(name, resume, model, asked, stop_after):
    write({f"in/{word}.txt": word for word in "cdefg"})
    structgen.extract_files("in", WORD, name, model=model)
    for new in "ba":  # The second stop replaces a run that is itself unfinished.
        write({f"in/{new}.txt": new})
        stop_after(1)
        structgen.extract_files("in", WORD, name, model=model, reuse=name, overwrite=True)
    Path("in/g.txt").unlink()
    structgen.extract_files("in", WORD, name, model=model, **resume | ({"reuse": name} if resume else {}))
    assert (words(name), asked) == (list("abcdef"), list("cdefgba"))
    assert '"g"' not in Path(f"{name}.resume").read_text()


def test_values_on_pages_get_boxes_and_other_runs_get_no_such_column(model):
    write({"in/1.pdf": pdf("", placed(["ada paid"])), "in/2.txt": "bo"})
    structgen.extract_files("in", WORD, "out.jsonl", model=model)
    on_page, in_text = (row["_boxes"] for row in rows_of("out.jsonl"))
    [box] = on_page["/word"]
    assert (box["page"], round(box["left"]), in_text) == (2, 50, {})
    structgen.extract_files("in/2.txt", WORD, "texts.csv", model=model)
    structgen.extract_files(["in/2.txt", "in/1.pdf"], WORD, "texts.csv", model=model)
    assert ["_boxes" in row for row in rows_of("texts.csv")] == [False, False]


@pytest.mark.parametrize("again", [{"to": "out.csv", "report": "r.html"}, {"to": "new.csv", "reuse": "out.csv"}])
def test_a_file_that_has_its_row_is_not_parsed_again(again, model, monkeypatch):
    write({"in/1.pdf": pdf(placed(["ada paid"]))})
    structgen.extract_files("in", WORD, "out.csv", model=model)
    monkeypatch.setattr(texts, "read_file", None)
    structgen.extract_files("in", WORD, model=model, **again)
    [row] = rows_of(again["to"])
    assert (row["text"], row["word"], "/word" in row["_boxes"]) == ("ada paid", "ada", True)


def test_a_file_that_was_saved_again_resumes_only_if_its_text_is_the_same(model):
    write({"a.txt": "ada\npaid"})
    structgen.extract_files("a.txt", WORD, "out.csv", model=model)
    write({"a.txt": "ada\r\npaid"})
    assert structgen.extract_files("a.txt", WORD, "out.csv", model=model).resumed == 1
    write({"a.txt": "ada left"})
    with pytest.raises(OutputError, match=r"record 1, at a\.txt, is not the same"):
        structgen.extract_files("a.txt", WORD, "out.csv", model=model)


def test_notes_are_returned_and_a_run_can_be_cancelled(model):
    write({"t.csv": "Title\nid,text\n1,ada\n"})
    (cancel := threading.Event()).set()
    with pytest.raises(CancelledError):
        structgen.extract_files("t.csv", WORD, "out.csv", model=model, cancel=cancel)
    assert [
        "header is on line 2" in it for it in structgen.extract_files("t.csv", WORD, "out.csv", model=model).notes
    ] == [True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"paths": 3}, "paths must be a string or a path"),
        ({"paths": []}, "must name files"),
        ({"to": "-"}, "must name files"),
        ({"input_format": "docx"}, "input_format must be one of text"),
        ({"output_format": "xls"}, "output_format must be one of"),
        ({"sheet": "March"}, "sheet applies to workbooks"),
        ({"overwrite": "no"}, "overwrite must be of type bool"),
        ({"return_errors": True}, "goes into its record's row"),
        ({"verbatm": True}, "Did you mean verbatim"),
        ({"examples": ["a"]}, "must be a pair"),
        ({"output": structgen.Grammar.from_regex("a")}, "needs a type or a JSON Schema"),
    ],
)
def test_a_bad_call_writes_nothing(arguments, message, model):
    write({"a.txt": "ada"})
    with pytest.raises(OptionError, match=message):
        structgen.extract_files(**{"paths": "a.txt", "output": WORD, "to": "out.csv", "model": model} | arguments)
    assert os.listdir() == ["a.txt"]


class Line(BaseModel):
    count: int = 0

    @computed_field
    def share(self) -> float:
        return 1 / self.count


class Order(BaseModel):
    word: str
    lines: list[Line] = Field(default_factory=lambda: [Line(count=4), Line()])


@pytest.mark.parametrize("kind", [Bill, TypeAdapter(Bill), Annotated[Bill, AfterValidator(lambda bill: bill)]])
def test_a_computed_field_has_a_column_however_the_type_is_named(kind, model):
    write({"a.txt": "ada"})
    structgen.extract_files("a.txt", kind, "out.jsonl", model=model)
    assert rows_of("out.jsonl")[0].items() >= {"word": "ADA", "length": 3, "_error": None}.items()


def test_a_nested_computed_field_is_kept_and_one_that_raises_is_null(model):
    write({"a.txt": "ada"})
    for name in ("out.parquet", "out.xlsx"):
        structgen.extract_files("a.txt", Order, name, model=model)
    assert rows_of("out.parquet")[0]["lines"] == [{"count": 4, "share": 0.25}, {"count": 0, "share": None}]
    assert [row[2] for row in openpyxl.load_workbook("out.xlsx")["lines"].values] == ["share", 0.25, None]


def test_parquet_keeps_the_rest_of_a_row_that_a_column_cannot_hold(model):
    class Odd(BaseModel):
        word: str
        cents: int = 12.5

    write({"a.txt": "ada"})
    [note] = structgen.extract_files("a.txt", Odd, "out.parquet", model=model).notes
    [row] = rows_of("out.parquet")
    assert (row["word"], row["cents"], row["_error"][-13:], note[:13]) == (
        "ada",
        None,
        "cents is 12.5",
        "1 of the rows",
    )


def test_reuse_applies_the_validators_as_they_are_now(model, asked):
    write({"a.txt": "Ada"})
    structgen.extract_files(
        "a.txt", Annotated[Order, AfterValidator(lambda it: Order(word="old"))], "a.csv", model=model
    )
    for name, output in {"b.csv": Order, "c.csv": Order.model_json_schema()}.items():
        structgen.extract_files("a.txt", output, name, model=model, reuse="a.csv")
    assert ([words(f"{name}.csv") for name in "abc"], asked) == ([["old"], ["Ada"], ["Ada"]], ["Ada"])


def test_a_number_keeps_its_box_when_its_pdf_is_saved_again():
    write({"a.pdf": pdf(placed(["Total", "12.50"]))})
    with ScriptedModel(["12.5"]) as model:
        structgen.extract_files("a.pdf", float, "a.jsonl", model=model)
        write({"a.pdf": pdf("", placed(["Total", "12.50"]))})
        structgen.extract_files("a.pdf", float, "b.jsonl", model=model, reuse="a.jsonl")
    assert [rows_of(name)[0]["_boxes"][""][0]["page"] for name in ("a.jsonl", "b.jsonl")] == [1, 2]


def test_a_file_with_a_note_is_read_again_for_reuse(model, asked):
    write({"a.txt": "Zoë Müller".encode("cp1252")})
    first = structgen.extract_files("a.txt", WORD, "a.csv", model=model)
    second = structgen.extract_files("a.txt", WORD, "b.csv", model=model, reuse="a.csv")
    assert (len(first.notes), second.notes, asked) == (1, first.notes, ["Zoë"])


def test_files_that_vanish_once_they_are_read_keep_their_rows():
    def reply(prompt):
        word = prompt.rpartition("Text: ")[2][:2]
        Path("in", f"{word}.txt").unlink(missing_ok=True)
        return f'{{"word": "{word}"}}'

    write({f"in/w{number}.txt": f"w{number}" for number in range(5)})
    with ScriptedModel(reply, n_parallel=1) as model:
        assert structgen.extract_files("in", WORD, "out.xlsx", model=model).failed == 0
    assert [row["text"] for row in rows_of("out.xlsx")] == [f"w{number}" for number in range(5)]


def test_a_run_that_was_stopped_while_it_wrote_its_workbook_is_not_repeated(model, asked, monkeypatch):
    write({"a.txt": "ada"})
    with monkeypatch.context() as patch:
        patch.setattr(WorkbookWriter, "write", lambda self, file, rows: [1 / 0 for _ in rows] or file.write(b"empty"))
        with pytest.raises(ZeroDivisionError):
            structgen.extract_files("a.txt", WORD, "out.xlsx", model=model, overwrite=True)
    structgen.extract_files("a.txt", WORD, "out.xlsx", model=model, overwrite=True)
    assert (words("out.xlsx"), asked) == (["ada"], ["ada"])


def test_the_command_and_the_function_resume_each_other():
    write({"in/a.txt": "ada"})
    path, sampling = write_model(Path("tiny.gguf")), structgen.Sampling(seed=1, top_k=5, temperature=0.5)
    options = {"verbatim": True, "instructions": "Be brief.", "sampling": sampling}
    structgen.extract_files("in", WORD, "out.csv", model=path, **options)
    write({"in/b.txt": "bo"})
    flags = ["--verbatim", "--instructions", "Be brief.", "--temp", "0.5", "--top-k", "5", "--seed", "1"]
    assert (
        "1 came from an earlier run"
        in run("extract", "in", "-j", json.dumps(WORD), "-o", "out.csv", "-m", str(path), *flags).err
    )
    with structgen.Model(path) as loaded:
        assert structgen.extract_files("in", WORD, "out.csv", model=loaded, **options).resumed == 2

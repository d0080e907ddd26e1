import datetime
import json
import shutil
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from pydantic import BaseModel

from structgen.errors import OptionError, OutputError
from structgen.runs import workbook
from structgen.runs.destination import Destination
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome
from structgen.runs.writers import OutputFormat
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.runs.test_output import SAMPLES, files, run, table  # noqa: F401


class Party(BaseModel):
    name: str
    city: str | None


class Line(BaseModel):
    item: str
    price: float
    maker: Party | None


class Invoice(BaseModel):
    number: str
    issued: datetime.date | None
    seller: Party
    lines: list[Line]
    tags: list[str]
    total: Decimal
    paid: bool


def sheets(name="out.xlsx"):
    return {sheet.title: [list(row) for row in sheet.values] for sheet in openpyxl.load_workbook(name)}


def extract(schema, value, text="a"):
    write({"t.jsonl": json.dumps({"text": text})})
    run("out.xlsx", schema=schema, source="t.jsonl", extract=lambda _: Outcome(value))
    return sheets()


def cell(schema, value):
    extract({"properties": {"x": schema}}, f'{{"x": {value}}}')
    return openpyxl.load_workbook("out.xlsx")["records"]["C2"]


def test_nested_fields_get_columns_and_lists_of_objects_get_sheets():
    lines = [{"item": "Tea", "price": 4.5, "maker": None}, {"item": "Pot", "price": -1, "maker": {"name": "Bo"}}]
    value = {"number": "007", "issued": "2026-03-04", "seller": {"name": "Zoë", "city": None}, "lines": lines}
    book = extract(Invoice.model_json_schema(), json.dumps(value | {"tags": ["a", "b"], "total": "3.50", "paid": True}))
    assert list(zip(*book["records"], strict=True))[:10] == [
        ("_source", "t.jsonl:1"),
        ("text", "a"),
        ("number", "007"),
        ("issued", datetime.datetime(2026, 3, 4)),
        ("seller.name", "Zoë"),
        ("seller.city", None),
        ("lines", 2),
        ("tags", "a; b"),
        ("total", 3.5),
        ("paid", True),
    ]
    assert openpyxl.load_workbook("out.xlsx")["lines"].auto_filter.ref == "A1:E3"
    assert book["lines"] == [
        ["_source", "item", "price", "maker.name", "maker.city"],
        ["t.jsonl:1", "Tea", 4.5, None, None],
        ["t.jsonl:1", "Pot", -1, "Bo", None],
    ]


@pytest.mark.parametrize(
    "text", ["=1+1", "{=A1}", "00417", "1e5", "2026-03-04", "https://example.com", " a\nb ", "<r><t>&</r>", "TRUE"]
)
def test_text_stays_text(text):
    found = cell({"type": "string"}, json.dumps(text))
    assert (found.value, found.data_type, found.hyperlink) == (text, "s", None)


@pytest.mark.parametrize(
    ("schema", "value", "shown"),
    [
        ({"type": "integer"}, "123456789012345", 123456789012345),
        ({"type": "integer"}, "1234567890123456", "1234567890123456"),
        ({"type": "number"}, "6.000000000000000e+000", 6),
        ({"type": "number"}, "1e999", "1e999"),
        ({"type": "number"}, "1e-999", "1e-999"),
        ({"type": "string", "format": "date"}, '"1815-12-10"', "1815-12-10"),
        ({"type": "array", "items": {"type": "string"}}, '["a; b", "c"]', '["a; b", "c"]'),
        ({"type": "object"}, '{"a": 1.50}', '{"a": 1.50}'),
        ({"type": "string"}, '"\\ud800"', "\\ud800"),
    ],
)
def test_only_what_a_spreadsheet_would_alter_is_kept_as_text(schema, value, shown):
    assert cell(schema, value).value == shown


def test_a_cell_that_is_too_long_is_cut_and_announced(capsys):
    assert extract({"type": "string"}, '"a"', "😀" * 16_384)["records"][1][1] == "😀" * 16_383 + "…"
    assert "1 of the cells end early" in capsys.readouterr().out


def test_a_full_sheet_goes_on_in_another_and_names_are_ones_that_excel_takes(monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    items = {"type": "array", "items": {"type": "object", "properties": {"n": {}}}}
    schema = {"properties": dict.fromkeys(["Records", "'a/b'", "x" * 40], items)}
    book = extract(schema, json.dumps({"x" * 40: [{"n": 1}, {"n": 2}, {"n": 3}]}))
    assert list(book) == ["records", "Records (2)", "_a_b_", "x" * 31, "x" * 27 + " (2)"]
    assert [row[1] for name in list(book)[3:] for row in book[name]] == ["n", 1, 2, "n", 3]


def test_more_columns_than_a_sheet_holds_are_refused():
    with pytest.raises(OutputError, match="16,384 columns, not 16,385"):
        workbook.WorkbookWriter(Layout(map(str, range(16_378)), {"type": "string"}), print)


def test_a_workbook_needs_a_file():
    with pytest.raises(OptionError, match="needs a file"):
        Destination(None, OutputFormat.xlsx, bom=False, report=None, overwrite=False)


def test_a_workbook_of_version_1_resumes_and_ends_as_it_did():
    for name in ("out.xlsx", "out.xlsx.resume"):
        shutil.copy(SAMPLES / name, ".")
    rows = [
        ["_source", "id", "text", "word", "n", "tags", "_error", "_confidence", "_confidences", "_spans", "_version"],
        ["t.csv:2", "1", "Zoë left", "Zoë", -1.5, '["a"]', None, 0.5, *notes(3)],
        ["t.csv:3", "2", None, None, None, None, "the text is empty", None, "{}", "{}", 1],
        ["t.csv:4", "3", '=1+1\n"twice"', "=1+1", -1.5, '["a"]', None, 0.5, *notes(4)],
    ]
    assert sheets() == {"records": rows[:3]}
    assert run("out.xlsx") == 1
    assert sheets() == {"records": rows}


def notes(end):
    return ['{"/word": 0.75, "/n": 0.5}', f'{{"/word": [0, {end}]}}', 1]


def test_a_run_killed_at_any_step_resumes():
    run("whole.xlsx")
    run("out.xlsx", stop_after=0)
    first = Path("out.xlsx").read_bytes()
    run("out.xlsx")
    heading, seal, *later = Path("out.xlsx.resume").read_bytes().splitlines(keepends=True)
    stages = [(heading, b"", 3), (heading + seal, b"", 3)]
    stages += [(b"".join([heading, seal, *later[:n]]) + b'{"to', first, max(0, 3 - n)) for n in range(5)]
    for journal, book, left in stages:
        write({"out.xlsx.resume": journal, "out.xlsx": book})
        assert (run("out.xlsx"), sheets()) == (left, sheets("whole.xlsx"))


def test_an_interrupted_run_leaves_the_rows_so_far():
    def interrupted(record):
        if record.cells["id"] == "3":
            raise KeyboardInterrupt
        return Outcome('{"word": "a"}')

    with pytest.raises(KeyboardInterrupt):
        run("out.xlsx", extract=interrupted)
    assert [row[1] for row in sheets()["records"]] == ["id", "1", "2"]


def test_a_finished_workbook_is_not_written_again():
    run("out.xlsx")
    before = files()
    assert (run("out.xlsx"), files()) == (0, before)


def test_a_workbook_that_was_edited_is_left_alone_unless_overwritten():
    run("out.xlsx", stop_after=1)
    book = openpyxl.load_workbook("out.xlsx")
    book["records"]["D2"] = "mended"
    book.save("out.xlsx")
    before = files()
    with pytest.raises(OutputError, match="has been edited"):
        run("out.xlsx")
    assert files() == before
    assert run("out.xlsx", overwrite=True) == 3


def test_a_workbook_that_excel_holds_open_costs_no_work(monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    run("out.xlsx", stop_after=1)
    with monkeypatch.context() as windows:
        windows.setattr("os.replace", refuse)
        with pytest.raises(OutputError, match="If a spreadsheet has it open, close it"):
            run("out.xlsx")
    assert (run("out.xlsx"), len(sheets()["records"])) == (0, 4)

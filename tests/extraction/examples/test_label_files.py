import csv
import datetime
import json
from decimal import Decimal
from typing import Literal

import pytest
import xlsxwriter
from pydantic import BaseModel

import structgen
from structgen import Grammar
from structgen.errors import InputError
from structgen.extraction.examples import loading
from structgen.extraction.examples.example import Example
from structgen.extraction.examples.loading import load_examples
from structgen.testing import ScriptedModel


class Seller(BaseModel):
    name: str
    city: str | None


class Line(BaseModel):
    text: str
    price: Decimal | None


class Bill(BaseModel):
    number: str | None
    date: datetime.date | None
    total: float | None
    paid: bool | None
    seller: Seller | None
    tags: list[str]
    lines: list[Line]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name, content=None, output=Bill, **options):
    if content is not None:
        with open(name, "w", encoding="utf-8") as file:
            file.write(content)
    notes = []
    examples = load_examples(name, Grammar.from_type(output), notify=notes.append, **options)
    return {example.text: json.loads(example.json) for example in examples}, notes


def write_workbook(name, **sheets):
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "Bill", "value": {"number": "007", "total": 8.5}}\n'),
        ("a.jsonl", '{"Text": "Bill", "number": "007", "total": "$8.50"}\n'),
        ("a.json", '{"text": "Bill", "value": {"number": "007", "total": 8.5}}\n'),
        ("a.json", '[\n{"text": "Bill", "value": {"number": "007", "total": 8.5}}\n]'),
        ("a.yaml", "- text: Bill\n  value:\n    number: 007\n    total: 8.5\n"),
        ("a", "# labels\n- text: Bill\n  value: {number: '007', total: 8.5}\n"),
        ("a.csv", "text,number,total,date\nBill,007,8.50,\n"),
        ("a.csv", "Last year\n\nTEXT;Number;Total\nBill;007;8,50 €\n"),
        ("a.tsv", "number\ttext\ttotal\n007\tBill\t 8.5 \n"),
        ("a.txt", 'text,value\nBill,"{""number"": ""007"", ""total"": 8.5}"\n'),
    ],
)
def test_every_kind_of_file_gives_the_same_example(name, content):
    assert load(name, content)[0] == {"Bill": {"number": "007", "total": 8.5}}


@pytest.mark.parametrize("column", ["file", "File name", "path", "Document", "source", "_source"])
def test_rows_may_name_their_files(tmp_path, column):
    (tmp_path / "sheets/scans").mkdir(parents=True)
    (tmp_path / "sheets/scans/a.html").write_text("<p>Bill A</p>")
    (tmp_path / "b.txt").write_text("Bill B")
    examples, notes = load("sheets/a.csv", f"{column},total\nscans\\a.html,1\nb.txt,2\nc.txt,3\nd.txt,\n")
    assert examples == {"Bill A": {"total": 1}, "Bill B": {"total": 2}}
    assert notes == ["sheets/a.csv:4: there is no file 'c.txt' beside the labels, or in the working folder."]


def test_json_lines_may_mix_texts_and_files_and_hold_bad_lines(tmp_path):
    (tmp_path / "b.txt").write_text("B")
    examples, notes = load("a.jsonl", '{"text": "A", "total": 1}\n{"file": "b.txt", "value": {"total": 2}}\n{"te\n')
    assert examples == {"A": {"total": 1}, "B": {"total": 2}}
    assert [note[:31] for note in notes] == ["a.jsonl:3: the line is not JSON"]


def test_a_sheet_of_the_users_own():
    content = (
        "text;Date;TOTAL;Paid;Seller city;tags;Remark;Clerk\n"
        "A;03/04/2026;1.234;yes;Porto;a|b;x;y\n"
        "B;25/04/2026;1.321,45;;n/a;-;;\n"
        "C;soon;-;No;;;;\n"
    )
    examples, notes = load("a.csv", content)
    assert examples == {
        "A": {"date": "2026-04-03", "total": 1234, "paid": True, "seller": {"city": "Porto"}, "tags": ["a|b"]},
        "B": {"date": "2026-04-25", "total": 1321.45, "seller": {"city": None}, "tags": []},
        "C": {"total": None, "paid": False},
    }
    assert notes == [
        "a.csv: these columns match no field, and are left out: 'Remark', 'Clerk'.",
        "a.csv:4 at /date: 'soon' is not a date.",
    ]


def test_a_spreadsheets_errors_and_its_row_of_sums_are_no_labels():
    examples, notes = load("a.csv", "text,number,total\nA,#REF!,1\nB,#7,2\nTotal,,3\n")
    assert examples == {"A": {"total": 1}, "B": {"number": "#7", "total": 2}}
    assert notes == [
        "a.csv:2 at /number: the cell holds the error #REF!.",
        "a.csv:4: the last row seems to add up the others, so it is left out.",
    ]


def test_a_workbook_has_dates_numbers_and_sheets(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(name.upper())
    header = ["file", "number", "date", "total", "paid"]
    write_workbook(
        "a.xlsx",
        March=[header, ["a.txt", 417, datetime.date(2026, 3, 4), 1.234, True]],
        April=[header, ["b.txt", None, 46084, 0.1 + 0.2, None]],
        Lines=[["file", "text", "price"], ["a.txt", "tea", "free"], ["a.txt", "jam", 2]],
        Remarks=[["Ask Bo"]],
    )
    examples, notes = load("a.xlsx", locale="de")
    lines = [{"text": "tea"}, {"text": "jam", "price": "2"}]
    assert examples == {
        "A": {"number": "417", "date": "2026-03-04", "total": 1.234, "paid": True, "lines": lines},
        "B": {"date": "2026-03-03", "total": 0.3},
    }
    assert "'Remarks'" in notes[0]
    assert notes[1:] == ["a.xlsx[Lines]:2 at /lines/0/price: 'free' is not a number."]


def test_a_field_may_have_the_name_of_a_documents_column(tmp_path):
    (tmp_path / "a.txt").write_text("A")
    assert load("a.csv", "text,file\ntea,a.txt\n", Line)[0] == {"A": {"text": "tea"}}


def test_a_field_may_be_called_value():
    class Reading(BaseModel):
        value: int

    assert load("a.jsonl", '{"text": "A", "value": 3}', Reading)[0] == {"A": {"value": 3}}
    assert load("a.jsonl", '{"text": "A", "value": {"value": 3}}', Reading)[0] == {"A": {"value": 3}}


def test_a_label_alone_takes_the_one_other_column():
    content = "body,intent\nWhere is it?,Lost card\n"
    assert load("a.csv", content, Literal["lost_card", "refund"], column="body")[0] == {"Where is it?": "lost_card"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", None, "a.csv: No such file"),
        (".", None, "is a folder"),
        ("a.csv", "", "has no labels"),
        ("a.jsonl", "", "has no labels"),
        ("a.csv", "text,total\n", "has no labels"),
        ("a.csv", "body,total\nA,1\n", "no column 'text'.*'body,total'"),
        ("a.jsonl", '{"body": "A"}', "no column 'text'.*'body'"),
        ("a.csv", "text,sum\nA,1\n", "no column for any field. It has 'sum'. The fields are 'number'"),
        ("a.csv", "text,total\nA,lots\n", "no example that can be used. a.csv:2 at /total: 'lots' is not a number"),
        ("a.json", '[{"text": "A",\n "value": }]', "line 2, column 11: not JSON"),
        ("a.json", "[5]", 'item 1: this is not an object with a "text"'),
        ("a.yaml", "text: A", "this is not a list"),
        ("a.yaml", "- text: A\n value: [", "line 2.*not YAML"),
        ("a.xlsx", "text,total", "a.xlsx is damaged"),
        ("a.pdf", "%PDF-1.4", "is a document"),
        ("a.csv", "text,total\n" + "A,1\n" * 100_001, "over 100,000 rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_used_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        load(name, content)


def test_yaml_that_holds_itself_is_refused():
    with pytest.raises(InputError, match="nests too deeply"):
        load("a.yaml", "- text: A\n  value: &a {b: [*a, *a]}", dict)


RECORDS = {
    "=Bill -7; @Bo, Porto, 2026-03-04: tea 1.234,\n-jam; 2.50": {
        "number": "=Bill",
        "date": "2026-03-04",
        "total": 1.234,
        "paid": True,
        "seller": {"name": "@Bo", "city": None},
        "tags": ["tea", "jam"],
        "lines": [{"text": "tea", "price": "2.5"}, {"text": "-jam", "price": None}],
    },
    "Nothing": dict.fromkeys(["number", "date", "total", "paid", "seller"]) | {"tags": [], "lines": []},
}


def extract(inputs, name, **options):
    def reply(prompt):
        return json.dumps(next((value for text, value in RECORDS.items() if text in prompt), RECORDS["Nothing"]))

    structgen.extract_files(inputs, Bill, name, model=ScriptedModel(reply), verbatim=False, **options)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize("is_table", [False, True])
def test_structgens_own_output_is_read_back(tmp_path, suffix, is_table):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    if is_table:
        rows = [{"total": "9", "body": text, "id": "1"} for text in [*RECORDS, ""]]
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
        extract("in.jsonl", f"out.{suffix}", column="body")
    else:
        (tmp_path / "in").mkdir()
        for number, text in enumerate([*RECORDS, ""]):
            (tmp_path / f"in/{number}.txt").write_text(text)
        extract("in", f"out.{suffix}")
    examples, notes = load(f"out.{suffix}", locale="de")
    assert {text: Bill(**value) for text, value in examples.items()} == {
        text: Bill(**value) for text, value in RECORDS.items()
    }
    assert "All its rows are taken as right, but for 1 with an _error" in notes[0]
    assert len(notes) == (3 if is_table else 1)


def test_a_failed_row_that_the_user_filled_in_is_used():
    with open("out.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["text", "number", "total", "_error", "_confidence", "_source"],
                ["A", "", "8,50", "no value", "", "a.txt"],
                ["B", "7", "", "closed early", "0", "b.txt"],
                ["C", "", "", "no value", "", "c.txt"],
                ["D", "", "2", "", "0.9", "d.txt"],
            ]
        )
    assert load("out.csv")[0] == {"A": {"total": 8.5}, "D": {"number": None, "total": 2}}


def test_a_text_that_its_cell_cut_short_is_read_from_its_file(tmp_path):
    (tmp_path / "a.txt").write_text(text := "Nothing" + " more" * 7000)
    extract("a.txt", "out.xlsx")
    assert list(load("out.xlsx")[0]) == [text]


def test_only_the_reviewed_rows_of_an_output_are_examples(monkeypatch):
    monkeypatch.setattr(loading, "reviewed_examples", lambda output: [Example("A", '{"total": 2}', str(output))])
    assert load("out.csv", "text,total,_error,_confidence\nA,1,,1\nB,1,,1\n")[0] == {"A": {"total": 2}}


def test_reviewed_labels_are_checked_against_another_schema(monkeypatch):
    reviewed = [Example("A", '{"total": "lots", "shop": "Al", "number": 7, "lines": [{}]}', "out.csv, a.txt")]
    monkeypatch.setattr(loading, "reviewed_examples", lambda output: reviewed)
    labels, notes = load("out.csv", "")
    assert labels == {"A": {"number": "7", "lines": [{}]}}
    assert ("'shop'" in notes[1], notes[2]) == (True, "out.csv, a.txt at /total: 'lots' is not a number.")


@pytest.mark.parametrize(
    ("column", "content"),
    [
        ("body", '{"body": "A", "text": "B", "number": "7"}'),
        ("number", '{"text": "A", "number": "7"}'),
        ("value", '{"text": "A", "value": {"number": "7"}}'),
    ],
)
def test_the_inputs_column_holds_the_text_unless_it_could_hold_labels(column, content):
    assert load("a.jsonl", content, column=column)[0] == {"A": {"number": "7"}}

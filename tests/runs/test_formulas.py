import csv
import io
import json
import random
import re

import pytest

from structgen.documents.records import Record
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome
from structgen.runs.writers import OutputFormat, TextWriter

DELIMITERS = {OutputFormat.csv: ",", OutputFormat.tsv: "\t"}


def written(cells, format=OutputFormat.csv):
    writer = TextWriter(Layout(cells, {"type": "string"}), format)
    writer.adder(stream := io.BytesIO())(Record("t", cells), Outcome('"v"'))
    return stream.getvalue().decode()


def cells_of(text, delimiter):
    return [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]


def runs(cell):
    return bool(re.match(r"\s*[=+@-]", cell)) and not re.fullmatch(r"\s*-[0-9][0-9.,]*", cell)


@pytest.mark.parametrize(
    ("text", "guarded"),
    [
        ("x;=1+1;y", "x;'=1+1;y"),
        ("x\t@a", "x\t'@a"),
        ("x| +A1", "x| '+A1"),
        ('x;"=1+1"', 'x;"\'=1+1"'),
        ("Items:\n=1+1\n", "Items:\n'=1+1\n"),
        ("\n=1", "'\n'=1"),
        ("Refund\n-5.00\nThanks", "Refund\n-5.00\nThanks"),
        ("a, -b and c;d", "a, -b and c;d"),
    ],
)
def test_an_apostrophe_stands_only_where_another_delimiter_would_start_a_formula(text, guarded):
    assert cells_of(written({"id": "1", "text": text}), ",")[1] == guarded


@pytest.mark.parametrize("format", DELIMITERS)
def test_no_text_runs_under_any_delimiter(format):
    rng = random.Random(0)
    for _ in range(2000):
        cells = {name: "".join(rng.choices(',;|\t\n "=+-@a1', k=rng.randint(0, 6))) for name in "abc"}
        text = written(cells, format)
        for delimiter in ",;|\t":
            # A cell that is only a negative number stays one, so with another delimiter it runs into the next.
            risky = [
                cell for cell in cells_of(text, delimiter) if runs(cell) and not re.match(r'\s*-[0-9.,]+["\t]', cell)
            ]
            assert risky == [], (cells, delimiter)
        kept = cells_of(text, DELIMITERS[format])[:3]
        assert [cell.replace("'", "") for cell in kept] == list(cells.values())


@pytest.mark.parametrize("format", DELIMITERS)
def test_a_list_keeps_its_value_as_json(format):
    value = ["a;=1+1", "b,-c", "=d", 1, -2, -3.5e-7, {"e;": -1}]
    text = written({"id": "1", "list": value}, format)
    assert json.loads(cells_of(text, DELIMITERS[format])[1]) == value
    assert [cell for mark in ",;" for cell in cells_of(text, mark) if re.match(r"\s*(=|-c)", cell)] == []


def test_a_negative_number_does_not_join_the_next_cell_in_a_formula():
    assert written({"debt": "-2", "text": "5*A1"}).startswith('"-2","5*A1"')

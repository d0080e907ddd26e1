"""The files that `structgen extract` reads: each kind of input, and the journal. The first byte picks the kind.

Whatever is read must read the same again, come back whole from each format of output, and resume with nothing to do.
"""

import csv
import json
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

from structgen import Grammar
from structgen._internal import exact_json
from structgen.documents.inputs import InputOptions, Inputs
from structgen.documents.records import Record
from structgen.documents.texts import as_record
from structgen.errors import StructgenError
from structgen.runs.destination import Destination
from structgen.runs.journal import Journal
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome
from structgen.runs.report import write_report
from structgen.runs.reuse import EarlierOutcomes
from tests.documents.pdf_files import pdf, placed

SUFFIXES = [".csv", ".jsonl", ".txt", ".html", ".eml", ".pdf", ".resume"]
OUTPUTS = ["out.jsonl", "out.csv", "out.xlsx"]
SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}}

_JOURNAL = b"""{"format": "structgen-extract", "version": 1, "run": "a", "settings": {}}
{"digest": "b", "source": "t:2", "outcome": {"json": "{\\"word\\": [\\"Ada\\", 1.5]}", "spans": {"/word/0": [0, 3]}, \
"confidences": {"/word/0": 0.5}, "error": null}}
{"workbook": "c"}
"""
_EMAIL = b"""From: =?utf-8?q?Zo=C3=AB?= <z@example.com>
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

<p>caf=E9
--b
Content-Type: application/pdf; name=a.pdf

%PDF-
--b--
"""
SEEDS = [
    b'\0Title\n\nid,text\n1,"a ""b""\nc"\n2,=1+1\n',
    b"\x07sep=;\r\nid;Text;;x\r\n1;caf\xe9;;2\r\n",
    b"\x0e" + 'id\ttext\n1\t"<r>é</r>\n'.encode("utf-16"),
    b"\0| id | text |\n|---|---|\n| 1 | a |\n",
    b'\x01{"text": "a\\ud800", "n": [1.10, NaN]}\n"b"\n',
    b'\x0f{"text": "<r>a</r>", "n": 1e400, "_x0041_": "\\u0000\\uffff"}\n',
    b"\x02\xef\xbb\xbfa\r\r\nb\x1a",
    b'\x03<meta charset="koi8-r"><table><tr><td><p>a&amp;<br>\xc1</td></tr></table><pre> b</pre>',
    b"\x04" + _EMAIL,
    b"\x05" + pdf(placed(["Tea", "4.50"])),
    b"\x06" + _JOURNAL,
]
WORDS = ["text", "sep=", '""', "\r\n", "```", "<r>", "</r>", "<![", "&#x", "charset=", "base64", "message/rfc822"]
WORDS += ["multipart/alternative", "utf-7", "idna", "unicode_escape", "\\ud800", "null", "NaN", "_error", "word"]


def check(data):
    if not data:
        return
    output, kind = divmod(data[0], len(SUFFIXES))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"t{SUFFIXES[kind]}")
        path.write_bytes(data[1:])
        if path.suffix == ".resume":
            check_journal(path)
            return
        try:
            inputs = Inputs([str(path)], InputOptions(), scratch=path.parent, notify=lambda _: None)
        except StructgenError:
            return
        records = list(map(as_record, inputs))
        assert records == list(map(as_record, inputs))
        assert all(record.error or record.text.strip() for record in records)
        check_output(path.with_name(OUTPUTS[output % len(OUTPUTS)]), inputs)


def check_output(path, inputs):
    layout, records = Layout(inputs.columns, SCHEMA), list(map(as_record, inputs))
    for done in (0, len(records)):
        destination = Destination(path, None, bom=False, report=None, overwrite=False)
        with destination.claim(inputs, layout, {}, scratch=path.parent, notify=lambda _: None) as run:
            assert len(list(run.finished())) == done
            run.remaining = [(record, Outcome(json.dumps({"word": record.text}))) for record in records[done:]]
            run.finish(lambda *_: None)
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
        assert (len(sheet.findall(".//{*}row")), sheet.findall(".//{*}f")) == (len(records) + 1, [])
    elif path.suffix == ".csv":
        with path.open(encoding="utf-8", newline="") as file:
            assert [len(row) for row in csv.reader(file)] == [len(layout.columns)] * (len(records) + 1)
    else:
        rows = map(exact_json.loads, path.read_text("utf-8").splitlines())
        for record, row in zip(records, rows, strict=True):
            assert json.dumps([row[name] for name in record.cells], default=vars) == json.dumps(
                list(record.cells.values()), default=vars
            )


def check_journal(path):
    """All that loads can be reused, spelled as a row and reported."""
    try:
        outcomes = [entry.outcome for entry in Journal.load(path).entries()]
    except StructgenError:
        return
    with closing(EarlierOutcomes(Grammar.from_json_schema(SCHEMA))) as earlier:
        earlier.add_run(path.with_suffix(""), {})
        layout, record = Layout([], SCHEMA), Record("t", {}, "Ada")
        for outcome in outcomes:
            exact_json.dumps(layout.row(record, outcome))
        write_report(path.with_name("r.html"), [(record, outcome) for outcome in outcomes], title="t", run="1")

import csv
import io
import json
import queue
import re
import sys
from pathlib import Path

import openpyxl
import pytest

from structgen import Model
from structgen.cli import progress
from structgen.errors import ModelError
from structgen.runs.outcomes import Outcome
from tests.cli import running
from tests.cli.running import write
from tests.documents.pdf_files import pdf, placed
from tests.integration.runs import tickets

SCHEMA = json.dumps(tickets.SCHEMA)


@pytest.fixture
def run(tiny):
    write({"t.csv": tickets.table(3)})

    def run(*arguments, schema=("-j", SCHEMA), stdin=b""):
        return running.run("extract", "-m", str(tiny.path), "-t", "1", "--verbatim", *schema, *arguments, stdin=stdin)

    return run


def test_a_real_model_fills_a_table_from_a_spreadsheets_file(model_path):
    write({"t.csv": "Export;\r\nId;Message\r\n7;My name is Zoë Martin and I live in Paris.\r\n".encode("cp1252")})
    write({"place.py": "import pydantic\nclass Place(pydantic.BaseModel):\n    city: str"})
    flags = ["--column", "message", "--type", "place.py:Place", "--verbatim", "-m", str(model_path)]
    assert running.run("extract", "t.csv", "-o", "out.csv", *flags).status == 0
    (row,) = tickets.rows_of("out.csv")
    start, end = json.loads(row["_spans"])["/city"]
    assert (row["Id"], row["city"], row["Message"][start:end]) == ("7", "Paris", "Paris")
    assert 0 < float(row["_confidence"]) <= 1


def test_standard_input_goes_to_standard_output(run):
    status, out, err = run("-", "--column", "text", "--output-format", "tsv", stdin=tickets.table(3).encode())
    tickets.check(list(csv.DictReader(io.StringIO(out, newline=""), delimiter="\t")), 3)
    assert status == 0
    assert re.fullmatch(r"3 records: 3 extracted, 0 failed\. Took \S+, at \S+ records/s\.\n", err)


def test_a_record_that_fails_gets_its_error_and_the_run_goes_on(run):
    write({"in/1.txt": "call 12345", "in/2.txt": "no digits", "in/3.png": b"\x89PNG", "in/4.txt": "67890"})
    schema = {"properties": {"zip": {"type": "string", "pattern": "^[0-9]{5}$"}}, "required": ["zip"], "type": "object"}
    for _ in range(2):  # The output is in the folder that is read, and the second run has nothing to do.
        status, out, err = run("in", "-o", "in/out.jsonl", schema=["-j", json.dumps(schema)])
        rows = tickets.rows_of("in/out.jsonl")
        assert [(row["zip"], bool(row["_error"])) for row in rows] == [
            ("12345", False),
            (None, True),
            (None, True),
            ("67890", False),
        ]
        assert (status, out) == (3, "")
        assert f"in/2.txt: {rows[1]['_error']}"[:100] in err
        assert "4 records: 2 extracted, 2 failed." in err


def test_a_value_that_a_limit_closed_is_kept_and_flagged(run):
    schema = json.dumps({"type": "array", "items": {"type": "integer"}, "minItems": 3})
    status, out, _ = run("t.csv", "--no-verbatim", "-n", "9", "--logit-bias", "0-inf", schema=["-j", schema])
    rows = list(map(json.loads, out.splitlines()))
    assert status == 3
    assert any("closed the value early" in (row["_error"] or "") and len(row["value"]) == 3 for row in rows)


def test_a_failure_of_the_model_is_not_blamed_on_a_record(run, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Model, "extract_many", lambda _, texts, *a, **k: (ModelError("no memory") for _ in texts))
        assert run("t.csv", "-o", "out.csv")[::2] == (2, "error: no memory\n")
    assert run("t.csv", "-o", "out.csv").status == 0
    tickets.check(tickets.rows_of("out.csv"), 3)


def test_overwrite_spares_the_output_until_the_model_has_worked(run, monkeypatch):
    write({"t.csv": "id,text\n1,\n2,some words\n"})
    run("t.csv", "-o", "out.csv")
    before = [Path(name).read_bytes() for name in ("out.csv", "out.csv.resume")]
    monkeypatch.setattr(Model, "extract_many", lambda _, texts, *a, **k: (ModelError("no memory") for _ in texts))
    assert run("t.csv", "-o", "out.csv", "--overwrite").status == 2
    assert [Path(name).read_bytes() for name in ("out.csv", "out.csv.resume")] == before


@pytest.mark.parametrize("value", ['"Ada"', "null", '{"other": 1}'])
def test_a_value_that_fits_no_column_counts_as_a_failure(run, monkeypatch, value):
    monkeypatch.setattr("structgen.runs.spec.extract_outcomes", lambda _, texts, **k: (Outcome(value) for _ in texts))
    error = f"the value does not fit the schema's columns: {value}"
    for _ in range(2):  # The second run counts from the journal.
        status, _, err = run("t.csv", "-o", "out.csv", "--report", "r.html")
        assert (status, "0 extracted, 3 failed" in err) == (3, True)
    assert [row["_error"] for row in tickets.rows_of("out.csv")] == [error] * 3
    assert Path("r.html").read_text("utf-8").count("the value does not fit") == 3


def test_a_log_gets_progress_and_a_rate(run, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    assert re.search(r"^2/3 records, 0 failed, \S+/s, \S+ left$", run("t.csv").err, re.MULTILINE)


def test_a_log_shows_signs_of_life_before_the_first_record(monkeypatch):
    lines = queue.SimpleQueue()
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.001)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    monkeypatch.setattr("builtins.print", lambda line, file: lines.put(line))
    with progress.Tally(3, [], with_bar=False, has_limit=False):
        assert lines.get(timeout=30).startswith("0/3 records, 0 failed, working for 0:00:")


@pytest.mark.parametrize(("has_limit", "notes"), [(False, 1), (True, 0)])
def test_a_long_wait_for_a_record_brings_one_note_on_limits(monkeypatch, has_limit, notes):
    lines = queue.SimpleQueue()
    for name, seconds in {"_TICK_SECONDS": 0.001, "_LOG_SECONDS": 0, "_STALL_SECONDS": 0}.items():
        monkeypatch.setattr(progress, name, seconds)
    monkeypatch.setattr("builtins.print", lambda line, file: lines.put(line))
    with progress.Tally(3, [], with_bar=False, has_limit=has_limit):
        assert sum("-n 1000" in lines.get(timeout=30) for _ in range(5)) == notes


def test_whatever_would_change_the_results_stops_a_resume(run, load_tiny):
    schema = {"type": "object", "properties": {"word": {"$ref": "word.json"}}, "required": ["word"]}
    write({"s.json": json.dumps(schema), "word.json": '{"type": "string", "pattern": "^[^ ]+$"}'})
    write({"examples.yaml": "- text: a b\n  value: {word: a}"})
    command, named = ["t.csv", "-o", "out.csv"], ["-j", "s.json"]
    assert run(*command, schema=named).status == 0
    before = Path("out.csv").read_bytes()
    for flags, cause in [
        (["-m", str(load_tiny("mamba").path)], "another model"),
        (["--instructions", "Be brief."], "--instructions"),
        (["--examples", "examples.yaml"], "--examples"),
        (["--temp", "1"], "sampling"),
        (["--think"], "--think"),
        (["--max-digits", "3"], "another schema"),
    ]:
        status, _, err = run(*command, *flags, schema=named)
        assert (status, cause in err) == (2, True)
    assert run(*command, "-np", "2", "-c", "1024", schema=named).status == 0
    write({"word.json": '{"type": "string", "maxLength": 9}'})
    assert "another schema" in run(*command, schema=named).err
    assert Path("out.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--examples", "t.csv"], "t.csv has no column for any field"),
        (["--examples", "wrong.json"], "example"),
        (["-n", "0"], "--max-tokens must be"),
        (["--actors", "2"], "--actors needs --ray"),
        (["-", "-"], "only once"),
        (["--ray"], "needs structgen's [ray] extra"),
        (["--whitespace", "compact"], "--whitespace does not apply"),
        (["--reuse", "t.csv"], "both read and written"),
        (["--reuse", "out.csv"], "out.csv cannot be reused: there is no out.csv.resume"),
    ],
)
def test_a_bad_command_destroys_nothing(run, flags, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "structgen.runs.ray", raising=False)
    write({"out.csv": "mine", "wrong.json": '[{"text": "a", "value": {"urgent": "maybe"}}]'})
    status, _, err = run("t.csv", "-o", "out.csv", "--overwrite", *flags)
    assert (status, Path("out.csv").read_text()) == (2, "mine")
    assert message in err


@pytest.mark.parametrize("output", [["new.jsonl"], ["old.jsonl", "--overwrite"]])
def test_reuse_extracts_only_what_is_new_or_changed_or_failed(run, monkeypatch, output):
    asked = []

    def extract(_, documents, **options):
        for text in (document.text for document in documents):
            asked.append(text)
            is_failure = text == "hard" and asked.count(text) == 1
            yield Outcome(error="no") if is_failure else Outcome(json.dumps({"word": text}))

    monkeypatch.setattr("structgen.runs.spec.extract_outcomes", extract)
    write({"in/b.txt": "same", "in/c.txt": "before", "in/d.txt": "hard"})
    assert run("in", "-o", "old.jsonl").status == 3
    write({"in/a.txt": "new", "in/c.txt": "after"})
    assert "With --reuse old.jsonl too" in run("in", "-o", "old.jsonl").err
    assert "another choice of sampling" in run("in", "--reuse", "old.jsonl", "--temp", "1").err
    assert run("in", "--reuse", "old.jsonl", "-o", *output).status == 0
    assert asked[3:] == ["new", "after", "hard"]
    assert [row["word"] for row in tickets.rows_of(output[0])] == ["new", "same", "after", "hard"]


def test_a_folder_of_documents_becomes_a_workbook(run):
    write({"in/1.pdf": pdf(placed(["alpha"])), "in/2.html": "<p>beta</p>", "in/3.pdf": pdf("")})
    for _ in range(2):  # The workbook is in the folder that is read.
        assert run("in", "-o", "in/out.xlsx").status == 3
        _, *rows = openpyxl.load_workbook("in/out.xlsx")["records"].values
        assert [(row[0], row[2]) for row in rows] == [("in/1.pdf", "alpha"), ("in/2.html", "beta"), ("in/3.pdf", None)]


def test_a_regex_has_no_fields(run):
    assert "needs a JSON Schema or a type" in run("t.csv", schema=["--regex", "a"]).err


def test_a_records_seed_depends_only_on_its_position(run):
    def sampled(texts, output, *flags):
        write({"t.jsonl": "".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in enumerate(texts))})
        run("t.jsonl", "-o", output, "--temp", "1", "--seed", "3", *flags)
        return [row["_spans"] for row in tickets.rows_of(output)]

    text = tickets.text(1)
    straight = sampled([text] * 6, "straight.csv")
    assert len(set(straight)) > 2
    assert sampled([text] * 2, "resumed.csv") == straight[:2]
    assert sampled([text] * 6, "resumed.csv") == straight
    assert sampled(["", *[text] * 5], "failed.csv")[1:] == straight[1:]
    sampled([text] * 2, "old.csv")
    assert sampled([text] * 6, "new.csv", "--reuse", "old.csv") == straight

"""Writing and resuming, with outcomes made up in place of a model's."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest

from structgen.documents.inputs import InputOptions, Inputs
from structgen.documents.texts import as_record
from structgen.errors import OptionError, OutputError
from structgen.runs.destination import Destination
from structgen.runs.fields import fields_of
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome
from tests.cli.running import in_scratch_folder, write  # noqa: F401

SAMPLES = Path(__file__).parent / "samples"
SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}, "n": {}, "tags": {}}}
TABLE = 'id,text\n1,Zoë left\n2,\n3,"=1+1\n""twice"""\n'


def outcome_of(record):
    if record.error:
        return Outcome(error=record.error)
    word = record.text.split()[0]
    value = f'{{"word": {json.dumps(word)}, "n": -1.50, "tags": ["a"]}}'
    return Outcome(value, {"/word": (0, len(word))}, {"/word": 0.75, "/n": 0.5})


def run(
    name, *, stop_after=None, schema=SCHEMA, source="t.csv", report=None, overwrite=False, bom=False, extract=outcome_of
):
    """The number of records that had to be extracted."""
    destination = Destination(Path(name), None, bom=bom, report=report and Path(report), overwrite=overwrite)
    inputs = Inputs([source], InputOptions(), scratch=Path(), own=destination.files, notify=print)
    with destination.claim(
        inputs, Layout(inputs.columns, schema), {"schema": json.dumps(schema)}, scratch=Path(), notify=print
    ) as claimed:
        records = list(map(as_record, list(inputs)[len(list(claimed.finished())) : stop_after]))
        claimed.remaining = ((record, extract(record)) for record in records)
        claimed.finish(lambda *_: None)
    return len(records)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if not path.name.startswith(".")}


def rows_of(name):
    with open(name, encoding="utf-8", newline="") as file:
        return list(map(json.loads, file) if name.endswith("jsonl") else csv.DictReader(file))


@pytest.fixture(autouse=True)
def table(in_scratch_folder):  # noqa: F811
    write({"t.csv": TABLE})


def test_a_row_holds_the_inputs_columns_then_the_fields_then_the_notes():
    run("out.jsonl")
    assert Path("out.jsonl").read_text("utf-8").splitlines()[:2] == [
        '{"id": "1", "text": "Zoë left", "word": "Zoë", "n": -1.50, "tags": ["a"], "_error": null, "_confidence": 0.5, '
        '"_confidences": {"/word": 0.75, "/n": 0.5}, "_spans": {"/word": [0, 3]}, "_source": "t.csv:2", "_version": 1}',
        '{"id": "2", "text": "", "word": null, "n": null, "tags": null, "_error": "the text is empty", '
        '"_confidence": null, "_confidences": {}, "_spans": {}, "_source": "t.csv:3", "_version": 1}',
    ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_files_of_version_1_resume_and_end_as_they_did(name):
    shutil.copy(SAMPLES / f"{name}.resume", ".")
    write({name: (SAMPLES / name).read_bytes()[:150]})
    assert run(name) == 1
    assert Path(name).read_bytes() == (SAMPLES / name).read_bytes()


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_run_cut_off_within_any_write_resumes_to_the_same_bytes(name, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    journal, stages = f"{name}.resume", []
    for count in range(4):
        run(name, stop_after=count)
        stages.append((Path(journal).read_bytes(), Path(name).read_bytes()))
    whole_journal, whole = stages[-1]
    before = (stages[0][0], b"")
    for count, (entries, rows) in enumerate(stages):
        # An entry is written first, and then its row.
        cuts = [(entries[:end], before[1], 4 - count) for end in range(len(before[0]), len(entries), 7)]
        cuts += [(entries, rows[:end], 3 - count) for end in range(len(before[1]), len(rows), 7)]
        cuts += [(entries[:-1], before[1], 4 - count)] * bool(count) + [(entries, rows[:-1], 3 - count)] * bool(rows)
        for cut_entries, cut_rows, left in cuts:
            write({journal: cut_entries, name: cut_rows})
            assert run(name) == left
            assert (Path(journal).read_bytes(), Path(name).read_bytes()) == (whole_journal, whole)
        before = entries, rows


def test_records_added_to_the_input_are_added_to_the_output():
    run("out.csv")
    write({"t.csv": TABLE + "4,more\n"})
    assert run("out.csv", source="./t.csv") == 1
    assert [row["id"] for row in rows_of("out.csv")] == ["1", "2", "3", "4"]


def replace(name, old, new):
    write({name: Path(name).read_bytes().replace(old.encode(), new.encode())})


OBSTACLES = {
    "another schema": lambda: {"schema": SCHEMA | {"required": ["n"]}},
    "another output format": lambda: {"bom": True},
    "record 1, at t.csv:2, is not the same": lambda: replace("t.csv", "left", "came"),
    "record 2, at t.csv:3, is not the same": lambda: replace("t.csv", "2,", "7,"),
    "with more than these 1 records": lambda: write({"t.csv": "id,text\n1,Zoë left\n"}),
    "with other columns": lambda: replace("t.csv", "id,", "key,"),
    "edited, at record 1": lambda: replace("out.csv", "Zoë", "Zoe"),
    "edited, after record 2": lambda: write({"out.csv": Path("out.csv").read_bytes() + b"mine\n"}),
    "there is no out.csv.resume": lambda: Path("out.csv.resume").unlink(),
    "has version 3": lambda: replace("out.csv.resume", '"version": 2', '"version": 3'),
    "damaged at line 2": lambda: replace("out.csv.resume", "[0, 3]", '"x"'),
    "damaged at line 3": lambda: replace("out.csv.resume", '{"spans": {}', '{"json": "{", "spans": {}'),
    "damaged, or was not written": lambda: write({"out.csv.resume": b"\xff[]"}),
}


@pytest.mark.parametrize(("message", "change"), OBSTACLES.items(), ids=OBSTACLES)
def test_an_output_of_another_run_is_left_alone_unless_overwritten(message, change):
    run("out.csv", stop_after=2)
    options, before = change() or {}, files()
    with pytest.raises(OutputError, match=f"out.csv exists and cannot be continued: .*{message}.*\n.*overwrite=True"):
        run("out.csv", **options)
    assert files() == before
    run("fresh.csv", **options)
    run("out.csv", overwrite=True, **options)
    assert Path("out.csv").read_bytes() == Path("fresh.csv").read_bytes()


def test_overwrite_resumes_its_own_unfinished_run_and_repeats_a_finished_one():
    run("out.csv", stop_after=2, overwrite=True)
    assert [run("out.csv", overwrite=True), run("out.csv"), run("out.csv", overwrite=True)] == [1, 0, 3]


def test_removing_the_output_starts_again():
    run("out.csv")
    Path("out.csv").unlink()
    assert run("out.csv") == 3


@pytest.mark.parametrize("output", [{}, {"out.csv": ""}])
def test_a_file_with_the_journals_name_is_left_alone_unless_overwritten(output):
    write({"out.csv.resume": "my notes"} | output)
    before = files()
    with pytest.raises(OutputError, match="not written by structgen extract"):
        run("out.csv")
    assert files() == before
    assert run("out.csv", overwrite=True) == 3


def test_a_report_replaces_only_its_own_earlier_self():
    run("a.csv", stop_after=1, report="r.html")
    run("a.csv", report="r.html")
    before = files()
    with pytest.raises(OutputError, match="not this run's report"):
        run("b.csv", report="r.html")
    assert files() == before


def test_two_runs_cannot_share_an_output():
    inputs = Inputs(["t.csv"], InputOptions(), scratch=Path(), notify=print)
    first = Destination(Path("out.csv"), None, bom=False, report=None, overwrite=False)
    with (
        first.claim(inputs, Layout([], SCHEMA), {}, scratch=Path(), notify=print),
        pytest.raises(OutputError, match="Another run"),
    ):
        run("out.csv", overwrite=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("./t.csv", {"overwrite": True}, "both read and written"),
        ("out.csv", {"report": "t.csv", "overwrite": True}, "both read and written"),
        ("out.csv", {"report": "out.csv"}, "a file of its own"),
        ("out.xls", {}, "not a .xlsx, .csv, .tsv, .jsonl or .parquet file"),
        ("out.xlsx", {"bom": True}, "only to CSV"),
        ("missing/out.csv", {}, "no folder missing"),
        (".", {}, "is a folder"),
    ],
)
def test_a_destination_that_makes_no_sense_is_refused(name, options, message):
    with pytest.raises((OptionError, OutputError), match=message):
        run(name, **options)
    assert files() == {"t.csv": TABLE.encode()}


def test_the_input_is_known_under_another_name():
    os.link("t.csv", "same.csv")  # As `T.csv` is on macOS.
    with pytest.raises(OptionError, match="both read and written"):
        run("same.csv", overwrite=True)


@pytest.mark.parametrize("text", ["=1+1", "+44 20", "-2+3", "@SUM(A1)", " =1", "\tx", "＝1"])
def test_what_looks_like_a_formula_stays_text_in_csv(text):
    write({"t.jsonl": json.dumps({"text": "=A1", text: text, "debt": "-1,5"})})
    run("out.csv", source="t.jsonl")
    (row,) = rows_of("out.csv")
    assert (row["'" + text], row["word"], row["debt"], row["n"]) == ("'" + text, "'=A1", "-1,5", "-1.50")


def test_odd_characters_survive_in_json_lines():
    cells = {"text": "a\u2028b\x85\0", "half": "\ud800"}
    write({"t.jsonl": json.dumps(cells)})
    run("out.jsonl", source="t.jsonl")
    (line,) = Path("out.jsonl").read_text("utf-8").splitlines()
    assert json.loads(line).items() >= cells.items()
    assert run("out.jsonl", source="t.jsonl") == 0


def test_an_added_column_never_replaces_one_of_the_inputs():
    write({"t.csv": "Word,_error,text\nmine,old,new\n"})
    run("out.jsonl")
    (row,) = rows_of("out.jsonl")
    assert row.items() >= {"Word": "mine", "extracted_word": "new", "_error": "old", "extracted_error": None}.items()


@pytest.mark.parametrize(
    ("schema", "names"),
    [
        ({"properties": {"a": {}}, "required": ["b"], "additionalProperties": False}, ["a", "b"]),
        ({"$ref": "#/$defs/x", "$defs": {"x": {"properties": {"a": {"$ref": "#/$defs/x"}}}}}, ["a"]),
        ({"anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, ["a", "b"]),
        ({"anyOf": [{"properties": {"a": {}}}, {"type": "string"}]}, None),
        ({"properties": {"a": {}}, "additionalProperties": {}}, None),
        ({"$ref": "other.json"}, None),
        ({"type": "array"}, None),
        ({"enum": ["a"]}, None),
        (True, None),
    ],
)
def test_fields_get_columns_only_if_the_schema_lists_them_all(schema, names):
    assert (fields := fields_of(schema)) is names or list(fields) == names


def test_a_condition_adds_columns_but_says_nothing_of_their_types():
    condition = {"properties": {"a": {"const": "x"}, "b": {"const": 1}}, "required": ["c"]}
    schema = {"properties": {"a": {"type": "string"}}, "if": condition, "then": {"required": ["a"]}}
    assert fields_of(schema) == {"a": {"type": "string"}, "b": True, "c": True}


def test_any_other_value_takes_one_column():
    run("out.jsonl", schema={"type": "object"})
    assert rows_of("out.jsonl")[0]["value"] == {"word": "Zoë", "n": -1.5, "tags": ["a"]}

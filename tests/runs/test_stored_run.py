"""The command itself on the files of an earlier release, so that the digests of its settings cannot drift."""

import json
import os
import shutil
from contextlib import nullcontext
from datetime import date
from importlib import resources
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field

from structgen import Grammar
from structgen.documents.records import Record
from structgen.runs.entries import Entry
from structgen.runs.outcomes import Outcome
from structgen.runs.reuse import EarlierOutcomes
from structgen.runs.spec import RunSpec
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401
from tests.runs.test_from_python import rows_of

STORED = Path(__file__).parent / "samples" / "run-v1"
OTHERWISE = STORED.with_name("run-v1-read-otherwise")
MODEL = Path(__file__).parents[1] / "backends/llamacpp/hub" / "converted-v1.gguf"  # A finished run does not load it.
COMMAND = ["extract", "in", "-o", "out.tsv", "--report", "report.html", "-m", str(MODEL), "-j", "schema.json"]
COMMAND += ["--max-digits", "4", "--verbatim", "--instructions", "Be brief.", "--examples", "examples.json"]
COMMAND += ["--temp", "0.5", "--seed", "1", "--chat-template", "chatml"]


def test_a_run_of_version_1_and_its_report_are_known_for_the_commands_own():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    status, _, err = run(*COMMAND)
    assert (status, err) == (0, "4 records: 4 extracted, 0 failed. 4 came from an earlier run.\n")
    assert Path("out.tsv").read_bytes() == (STORED / "out.tsv").read_bytes()


def test_the_examples_of_an_earlier_release_are_known_on_standard_input_too():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    command, examples = [word.replace("examples.json", "-") for word in COMMAND], Path("examples.json").read_bytes()
    assert "another set of --examples" in run(*command, stdin=examples.replace(b"paid", b"left")).err
    assert run(*command, stdin=examples).status == 0


@pytest.fixture
def read_otherwise(monkeypatch):
    """Runs the command on files whose text has changed with the readers. It also gives the extracted texts."""
    shutil.copytree(OTHERWISE, ".", dirs_exist_ok=True)
    for journal in Path().glob("*.resume"):
        os.utime(journal, (0, 0))  # As after a copy, the times do not show that the files are untouched.
    asked = []

    def extract(texts):
        for text in texts:
            asked.append(text := getattr(text, "text", text))
            yield Outcome(json.dumps({"name": text.split()[-1]}))

    monkeypatch.setattr(RunSpec, "extractor", lambda _: nullcontext(extract))
    return lambda *flags: (run("extract", "in", "-m", str(MODEL), "-j", "schema.json", *flags), asked)


def names_at_spans(name):
    spans = [(row, json.loads(it) if isinstance(it := row["_spans"], str) else it) for row in rows_of(name)]
    return [row["text"][slice(*span["/name"])] if span else row["name"] or None for row, span in spans]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_rows_of_version_1_stay_as_they_are_though_their_files_are_read_otherwise(name, read_otherwise):
    for added in ("Ed", "Flo"):  # The second run reads the upgraded journal.
        write({f"in/{added}.txt": f"y;=2 by {added}"})
        (status, _, err), asked = read_otherwise("-o", name, "--report", "r.html")
        assert status == 3, err
    assert asked == ["y;=2 by Ed", "y;=2 by Flo"]
    assert Path(name).read_bytes().startswith((OTHERWISE / name).read_bytes())
    assert [row["name"] or None for row in rows_of(name)] == ["Ada", "Bo", "Cy", None, "Di", "Ed", "Flo"]
    assert rows_of(name)[-1]["text"] == ("y;'=2 by Flo" if name == "out.csv" else "y;=2 by Flo")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.xlsx"])
def test_values_that_only_the_journal_of_version_1_holds_are_found_in_the_new_text(name, read_otherwise):
    write({name: b""})
    (status, _, err), asked = read_otherwise("-o", name)
    assert (status, asked) == (3, []), err
    assert names_at_spans(name)[:4] == ["Ada", "Bo", "Cy", None]
    assert [row["text"] for row in rows_of(name)][:2] == ["3\nPaid by Ada", "Paid by Bo"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    ("file", "content"),
    [("in/2.html", "<p>Paid by Zed"), ("in/2.html", "<p>Preview<p>Paid by Bo 2"), ("in/5.txt", "x;=1+1 by Di, twice")],
)
def test_a_file_that_has_changed_since_version_1_is_still_refused(name, file, content, read_otherwise):
    write({file: content})
    (status, _, err), _ = read_otherwise("-o", name)
    assert (status, f"at {file}, is not the same" in err) == (2, True)
    assert Path(f"{name}.resume").read_bytes() == (OTHERWISE / f"{name}.resume").read_bytes()


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("is_upgraded", [False, True])
def test_reuse_extracts_anew_what_is_read_otherwise(name, is_upgraded, read_otherwise):
    if is_upgraded:
        assert "4 of the rows keep an earlier release's reading" in read_otherwise("-o", name)[0].err
    _, asked = read_otherwise("-o", "new.jsonl", "--reuse", name)
    assert asked == ["3\nPaid by Ada", "Paid by Bo", "Subject: Bill\n\nPaid by Cy"]


def test_a_reused_value_of_version_1_goes_through_the_types_validators():
    earlier = EarlierOutcomes(Grammar.from_type(Annotated[str, AfterValidator(str.upper), Field(max_length=3)]))
    records = [Record("t", {}, text) for text in ("ada", "grace")]
    earlier.add(Entry.of(record, Outcome(json.dumps(record.text))) for record in records)
    assert [(found := earlier.recall(record)) and found[1].json for record in records] == ['"ADA"', None]
    earlier.close()


@pytest.fixture
def options_used(monkeypatch):
    """The options of each run that had work to do. Every record is the same invoice."""
    used = []
    value = dict.fromkeys(Grammar.builtin("invoice").schema["required"]) | {"seller": "A", "total": 1}
    value["lines"] = [{"description": "B", "quantity": 1, "unit_price": 1}]

    def extractor(spec):
        used.append(spec.options)
        return nullcontext(lambda texts: (Outcome(json.dumps(value)) for _ in texts))

    monkeypatch.setattr(RunSpec, "extractor", extractor)
    return used


def test_a_run_that_was_begun_with_free_values_and_an_earlier_bundled_schema_is_finished_so(options_used):
    first = json.loads(resources.files("structgen.runs").joinpath("first_schemas.json").read_text())["invoice"]
    write({"in/1.txt": "one", "first.json": json.dumps(first)})
    command = ["extract", "in", "-m", str(MODEL), "-o", "out.jsonl"]
    assert run(*command, "-j", "first.json", "--no-verbatim").status == 0
    write({"in/2.txt": "two"})
    assert "another choice of --verbatim" in run(*command, "--builtin", "invoice", "--verbatim").err
    status, _, err = run(*command, "--builtin", "invoice")
    assert (status, "--no-verbatim" in err, len(rows_of("out.jsonl"))) == (0, True, 2), err
    assert run(*command, "--builtin", "invoice", "--overwrite").status == 0
    assert [options.get("verbatim") for options in options_used] == [False, False, None]


@pytest.mark.parametrize(
    ("flag", "text", "value"), [("locale", "en_GB", "en_GB"), ("today", "2026-03-04", date(2026, 3, 4))]
)
def test_the_locale_and_the_day_belong_to_a_run(options_used, flag, text, value):
    write({"in/1.txt": "one"})
    command = ["extract", "in", "-m", str(MODEL), "-o", "out.jsonl", "--builtin", "invoice"]
    assert (run(*command, f"--{flag}", text).status, options_used[0][flag]) == (0, value)
    assert f"another choice of --{flag}" in run(*command).err

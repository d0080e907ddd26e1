"""Extraction, and the files that `structgen extract` reads and writes. The model is the tests' tiny random one."""

import atexit
import json
import os
import random
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.limits.cases import growth, limit
from structgen import Grammar, Model
from structgen.documents.files import LARGEST_FILE, LONGEST_TEXT, MOST_PAGES, File
from structgen.documents.inputs import InputOptions, Inputs
from structgen.documents.reading import parsed
from structgen.documents.records import Record
from structgen.documents.texts import as_record
from structgen.errors import InputError, InvalidOutputError, OutputError, PromptError
from structgen.extraction.merge import merge
from structgen.extraction.values import Leaf
from structgen.runs.destination import Destination
from structgen.runs.journal import Entry, Journal, journal_path
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome
from structgen.runs.report import write_report
from structgen.runs.reuse import EarlierOutcomes
from structgen.runs.workbook import MOST_COLUMNS, WorkbookWriter
from structgen.runs.writers import OutputFormat, TextWriter
from tests.documents.pdf_files import pdf, placed
from tests.tiny_models import write_model

ROOT = tempfile.mkdtemp(prefix="structgen-")
atexit.register(shutil.rmtree, ROOT)

WORD = {"type": "string", "minLength": 1, "maxLength": 8}
LINES = {"type": "array", "items": {"type": "object", "properties": {"item": WORD, "price": {"type": "number"}}}}
INVOICE = {"type": "object", "properties": {"seller": WORD, "lines": LINES}}
OUTCOME = Outcome(json.dumps({"seller": "a", "lines": [{"item": "b", "price": 1.5}] * 3}), {"/seller": (0, 1)})


def saved(name, content=b""):
    path = Path(tempfile.mkdtemp(dir=ROOT), name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def opened(path):
    return Inputs([str(path)], InputOptions(), scratch=path.parent, notify=lambda _: None)


def reading(path):
    """Reads the file. The fault of a record that fails alone is raised too."""

    def read():
        for record in map(as_record, opened(path)):
            if record.error:
                raise InputError(record.error)

    return read


def parsing(file):
    """In this process, since only its time and memory are measured. The format's library is imported first."""
    with suppress(InputError):
        parsed(File(b"", file.name))
    return lambda: parsed(file)


def tiny(**options):
    return Model(write_model(saved("tiny.gguf")), n_threads=1, **options)


def words(count, seed=0):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefgh", k=4)) for _ in range(count))


def record_of(count):
    names = [f"f{index}" for index in range(count)]
    return {"type": "object", "properties": dict.fromkeys(names, WORD), "required": names}


@limit("A line or a cell of a table", InputError, "has over 16,777,216 characters")
def long_line():
    return reading(saved("t.csv", "text\n" + "a" * (LONGEST_TEXT + 1)))


@limit("The text of one input file", InputError, "has over 16,777,216 characters")
def long_text():
    return reading(saved("t.txt", ("a" * 63 + "\n") * (LONGEST_TEXT // 64) + "a"))


@limit("Size of a file that is no table", InputError, "is over 128 MiB")
def large_file():
    os.truncate(path := saved("t.pdf"), LARGEST_FILE + 1)
    return reading(path)


@limit("Pages of a PDF", InputError, "has over")
def many_pages():
    return parsing(File(name="t.pdf", data=pdf(*[""] * (MOST_PAGES + 1))))


@limit("Rows above a table's header", InputError, "has no column 'text'")
def late_header():
    return reading(saved("t.csv", "Title\n" * 31 + "id,text\n1,a\n"))


@limit("Nesting in JSON Lines input", InputError, "nests over 100 deep")
def deep_line():
    return reading(saved("t.jsonl", f'"a"\n{{"text": "a", "b": {"[" * 100}{"]" * 100}}}'))


@limit("Columns of a workbook", OutputError, "16,384 columns, not 16,385")
def wide_workbook():
    layout = Layout(map(str, range(MOST_COLUMNS - 6)), WORD)
    return lambda: WorkbookWriter(layout, print)


@limit("Nesting of an extracted value", InvalidOutputError, "nested more than 100 deep")
def deep_value():
    model = tiny()
    schema = {"$ref": "#/$defs/0", "$defs": {"101": {"const": 1}}}
    for depth in range(101):
        item = {"$ref": f"#/$defs/{depth + 1}"}
        schema["$defs"][str(depth)] = {"type": "array", "items": item, "minItems": 1, "maxItems": 1}
    return lambda: model.extract("a", schema)


@limit("Instructions and examples of an extraction", PromptError, "leave no room for a text")
def long_instructions():
    model = tiny(n_ctx=512)
    return lambda: model.extract("a", WORD, instructions="z" * 315)


def extraction(texts, schema, n_ctx=2048, **options):
    model = tiny(n_ctx=n_ctx)
    return lambda: list(model.extract_many(texts, schema, return_errors=True, **options))


@growth("Extraction, words of text", 2000)
def long_document(size):
    return extraction([words(size)], record_of(3), verbatim=False)


@growth("Verbatim extraction, words of text", 2000)
def long_verbatim_document(size):
    return extraction([words(size)], record_of(3), verbatim=True)


@growth("Verbatim extraction, records", 50)
def many_records(size):
    return extraction([words(20, seed) for seed in range(size)], record_of(3), verbatim=True)


@growth("Verbatim extraction, fields", 5)
def many_fields(size):
    return extraction([words(50, seed) for seed in range(4)], record_of(size), verbatim=True)


@growth("Merging chunks' lists that overflow maxItems, chunks", 100)
def overflowing_lists(size):
    trees = [[Leaf(f'"{chunk} {item}"', 0.5) for item in range(5)] for chunk in range(size)]
    return lambda: merge(trees, lambda tree: len(json.dumps([leaf.json for leaf in tree]).split(",")) <= 10)


@growth("Reading a CSV file, rows", 10_000)
def many_rows(size):
    return reading(saved("t.csv", "id,text\n" + "".join(f'{row},"{words(10, row)}"\n' for row in range(size))))


@growth("Reading a PDF, pages", 10)
def long_pdf(size):
    return parsing(File(name="t.pdf", data=pdf(*[placed(*[words(3, row).split() for row in range(40)])] * size)))


@growth("Reading a web page, table rows", 2000)
def long_page(size):
    return parsing(File(name="t.html", data=b"<table>" + b"<tr><td>Tea</td><td>4.50</td></tr>" * size))


def journalled(name, size):
    """An input, and an empty output whose journal has all its records."""
    source = saved("t.csv", "id,text\n" + "".join(f"{row},{words(10, row)}\n" for row in range(size)))
    inputs, output = opened(source), source.with_name(name)
    layout = Layout(inputs.columns, INVOICE)
    writer = WorkbookWriter(layout, print) if name == "out.xlsx" else TextWriter(layout, OutputFormat.csv)
    output.touch()
    journal = Journal.create(journal_path(output), writer.settings)
    for record in inputs:
        journal.append(Entry.of(record, OUTCOME), durably=False)
    return inputs, layout, output


def resuming(inputs, layout, output):
    def resume():
        destination = Destination(output, None, bom=False, report=None, overwrite=False)
        with destination.claim(inputs, layout, {}, scratch=output.parent, notify=print) as run:
            run.finish(print)
            assert sum(1 for _ in run.finished()) == len(inputs)

    return resume


@growth("Resuming a CSV output, records", 2000)
def long_journal(size):
    return resuming(*journalled("out.csv", size))


@growth("Writing a workbook, records of three items", 2000)
def long_workbook(size):
    return resuming(*journalled("out.xlsx", size))


@growth("Reusing an earlier output, records", 2000)
def long_reuse(size):
    inputs, _, output = journalled("out.csv", size)

    def reuse():
        with closing(EarlierOutcomes(Grammar.from_json_schema(INVOICE))) as earlier:
            earlier.add_run(output, {})
            assert all(map(earlier.recall, inputs))

    return reuse


@growth("The report, records", 500)
def long_report(size):
    rows = [(Record("t.csv", {}, words(20, row)), OUTCOME) for row in range(size)]
    return lambda: write_report(saved("r.html"), rows, title="t", run="1")


@growth("The report, spans of one record", 1000)
def many_spans(size):
    text = words(size)
    outcome = Outcome(json.dumps(text.split()), {f"/{index}": (5 * index, 5 * index + 4) for index in range(size)})
    return lambda: write_report(saved("r.html"), [(Record("t", {}, text), outcome)], title="t", run="1")

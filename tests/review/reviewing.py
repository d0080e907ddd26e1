"""A run whose outcomes are made up, and a user who reviews it."""

import json
import re
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from structgen.extraction.boxes import boxes_of
from structgen.extraction.result import Alternative
from structgen.review.edits import Edit
from structgen.review.opening import open_review
from structgen.runs.outcomes import Outcome
from structgen.runs.spec import RunSpec
from tests.cli.running import run, write

MODEL = Path(__file__).parents[1] / "backends/llamacpp/hub" / "converted-v1.gguf"  # It is never loaded.
LINE = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "price": {"type": ["number", "null"]}},
    "required": ["item", "price"],
}
RECEIPT = {
    "type": "object",
    "properties": {
        "shop": {"type": "string", "maxLength": 60},
        "date": {"type": ["string", "null"], "format": "date"},
        "total": {"type": ["number", "null"], "minimum": 0},
        "paid": {"enum": ["cash", "card"]},
        "staff": {"type": "array", "items": {"type": "string"}},
        "lines": {"type": "array", "items": LINE},
    },
    "required": ["shop", "date", "total", "staff", "lines"],
}


def receipt(shop, total="7.50"):
    return f"{shop} Stores\n3 March 2026\nTea 3.00\nCake 4.50\nTotal {total}\nCash 10.00\nServed by Ann and Bo"


def found_in(source, *, shop_words=1):
    """It takes the cash for the total, and misses the date, the cake and Bo. A longer first word is less sure."""
    text = getattr(source, "text", source)
    if "Cash" not in text:
        return Outcome(error="the text gives no shop")

    def span(pattern):
        return re.search(pattern, text).span(1)

    spans = {"/shop": span(rf"(\S+(?: \S+){{{shop_words - 1}}})"), "/total": span(r"Cash\s+(\S+)")}
    spans |= {"/staff/0": span("(Ann)"), "/lines/0/item": span("(Tea)"), "/lines/0/price": span(r"(3\.00)")}
    shop, total = text[slice(*spans["/shop"])], span(r"Total\s+(\S+)")
    value = {"shop": shop, "date": None, "total": 10, "staff": ["Ann"], "lines": [{"item": "Tea", "price": 3}]}
    doubts = {"/total": round(0.6 - len(shop) / 100, 2), "/date": 0.7}
    alternatives = {
        "/total": [Alternative(text[slice(*total)], 0.3, total), Alternative("null", 0.05)],
        "/staff": [Alternative('"Bo"', 0.4, span(r"and (Bo)"))],
        "/lines": [Alternative('{"item": "Cake", "price": 4.50}', 0.2, span(r"(Cake\s+4\.50)"))],
    }
    boxes = {} if isinstance(source, str) else boxes_of(spans, source)
    return Outcome(json.dumps(value), spans, dict.fromkeys(spans, 0.95) | doubts, None, boxes, None, alternatives)


class Extracting:
    """Runs `structgen extract`. With examples, the made-up model takes a shop's whole name."""

    def __init__(self):
        self.asked, self.examples = [], None
        self.before_each = lambda: None

    def extractor(self, spec):
        self.examples = {example.text.split()[0]: json.loads(example.json) for example in spec.examples.given}

        def extract(texts):
            for text in texts:
                self.before_each()
                self.asked.append(getattr(text, "text", text).split()[0])
                yield found_in(text, shop_words=2 if self.examples else 1)

        return nullcontext(extract)

    def __call__(self, output="out.jsonl", *flags, source="in", schema=("-j", "receipt.json"), stdin=b""):
        self.asked.clear()
        return run("extract", source, "-m", str(MODEL), *schema, "-o", output, *flags, stdin=stdin)


@pytest.fixture
def extract(in_scratch_folder, monkeypatch):
    """The folder `in` has the receipts of Al, Bea and Cleo. The last is the most doubtful."""
    write({"receipt.json": json.dumps(RECEIPT)} | {f"in/{shop}.txt": receipt(shop) for shop in ("Al", "Bea", "Cleo")})
    extracting = Extracting()
    monkeypatch.setattr(RunSpec, "extractor", lambda spec: extracting.extractor(spec))
    return extracting


class User:
    def __init__(self, session):
        self.session = session

    def record(self, source):
        return self.session.following(None, "source", source)

    def rows(self, source):
        return {row["pointer"]: row for row in self.record(source)["rows"]}

    def does(self, source, action, pointer="", text="", span=None):
        record = self.record(source)
        stamp = record["stamp"] if action == "accept_record" else self.rows(source)[pointer]["stamp"]
        return self.session.edit(record["key"], stamp, Edit(action, pointer, text, span))


@contextmanager
def reviewing(output="out.jsonl", *arguments, **options):
    with open_review(Path(output), *arguments, **{"notify": lambda note: None} | options) as session:
        yield User(session)
        assert session.finish() is None


def written(output="out.jsonl"):
    """The rows, by the first word of their text."""
    rows = map(json.loads, Path(output).read_text("utf-8").splitlines())
    return {row["text"].split()[0]: row for row in rows}

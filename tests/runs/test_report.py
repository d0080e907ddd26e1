import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from structgen.documents.records import Record
from structgen.runs import report
from structgen.runs.outcomes import Outcome

MARKUP = '</p><script>document.title = "ran"</script><img src=x> &amp; {{ 1 + 1 }} "\''


def row(text, value=None, spans=None, confidences=None, error=None, source="t.csv"):
    return Record(source, {}, text), Outcome(value and json.dumps(value), spans or {}, confidences or {}, error)


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture
def show(page, tmp_path):
    def show(*rows, title="out.csv"):
        report.write_report(tmp_path / "report.html", rows, title=title, run="1")
        page.goto((tmp_path / "report.html").as_uri())
        return lambda selector: page.locator(selector).all_text_contents()

    return show


def test_failed_records_come_first_and_then_the_doubtful(show):
    scores = [{"/a": 0.9}, {"/a": 0.99, "/b": 0.2}, {"/a": 0.5}, {"/a": 0.5}]
    texts = show(*[row("x", {"a": 1}, confidences=each) for each in scores], row("x", error="no"))
    assert texts("h2") == ["Record 5", "Record 2", "Record 3", "Record 4", "Record 1"]
    assert texts(".score")[:2] == ["failed", "confidence 0.20"]


def test_spans_are_highlighted_even_where_they_overlap(show, page):
    text = "😀 Ada\nLovelace Ltd"
    spans = {"/name": [2, 14], "/firms/0": [6, 18]}
    texts = show(row(text, {"name": "Ada\nLovelace", "firms": ["Lovelace Ltd"], "age": None}, spans))
    assert texts(".text") == [text]
    assert "".join(texts("mark[title*=name]")) == "Ada\nLovelace"
    assert "".join(texts("mark[title*=firms]")) == "Lovelace Ltd"
    assert texts("th") == ["name", "firms/0", "age"]


def test_markup_stays_text_wherever_it_comes(show, page):
    pointer = "/" + MARKUP.replace("/", "~1")
    marked = row(MARKUP * 2, {MARKUP: MARKUP}, {pointer: [0, len(MARKUP)]}, error=MARKUP, source=MARKUP)
    texts = show(marked, title=MARKUP)
    for selector in ["h1", "header bdi", ".error", "mark", "th", ".value"]:
        assert texts(selector) == [MARKUP]
    assert page.locator("mark").get_attribute("title") == MARKUP
    assert texts("script, img") == []


def test_what_is_left_out_is_declared(show, monkeypatch):
    monkeypatch.setattr(report, "MOST_RECORDS", 1)
    long = row("x" * 10_000 + "Ada", {"a": "Ada"}, {"/a": [10_000, 10_003]}, {"/a": 0.1})
    texts = show(row("x", {"a": 1}, confidences={"/a": 0.9}), long)
    assert (texts("mark"), texts(".skipped")) == (["Ada"], ["7,000 characters without a span"])
    assert texts("strong") == ["Only the first 1 in that order are shown."]

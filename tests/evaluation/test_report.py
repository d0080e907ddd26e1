import json
from pathlib import Path

import pytest
from lxml import html

from structgen import Evaluation
from structgen.errors import OutputError
from structgen.evaluation.scoring import TrialResult, scorecards
from structgen.extraction.examples.example import Example
from structgen.runs.outcomes import Outcome
from tests.cli.running import in_scratch_folder  # noqa: F401

MARKUP = '"><script>alert(1)</script>{{ 7 * 7 }}\x1b[2J\udce9'


def evaluation_of(documents, *trials):
    return Evaluation(len(documents), tuple(scorecards(documents, trials, precision=0.9)), (MARKUP,))


@pytest.fixture
def marked_up():
    document = Example(f"{MARKUP} x {MARKUP}", json.dumps({MARKUP: f"x {MARKUP}", "n": 1}), MARKUP)
    outcome = Outcome(json.dumps({MARKUP: MARKUP}), {"/" + MARKUP.replace("/", "~1"): (0, len(MARKUP))})
    return evaluation_of([document], TrialResult("failed", [Outcome(error=MARKUP)]), TrialResult(MARKUP, [outcome]))


def page_of(evaluation):
    evaluation.write_report("eval.html")
    return html.parse("eval.html").getroot()


def test_a_users_text_stays_text(marked_up):
    page = page_of(marked_up)
    assert page.xpath("//script | //*[@src] | //*[@href]") == []
    assert all(
        MARKUP[:35] in page.xpath(path)[0].text for path in ("//mark", "//*[@class='error']", "//h2[@class='c1']")
    )
    assert all(line.isprintable() for line in str(marked_up).split("\n"))


def test_the_plots_mark_a_threshold_that_is_proved():
    documents = [Example("1 2", '{"n": 1}', f"row {row}") for row in range(1200)]
    outcomes = [Outcome(f'{{"n": {1 + (row >= 100)}}}', confidences={"/n": 1 - row / 1200}) for row in range(1200)]
    right = [Outcome('{"n": 1}', confidences={"/n": 0.9})] * 1200
    page = page_of(evaluation_of(documents, TrialResult("poor", outcomes), TrialResult("good", right)))
    assert [len(plot.findall(".//polyline")) for plot in page.iter("svg")] == [2, 2, 2]
    assert [len(page.xpath(f"//g[@class='{it}']/circle[@r='6']")) for it in ("c0", "c1")] == [0, 2]
    assert len(page.xpath("//table[@class='mistakes']/tbody/tr")) == 1000
    assert "Only the first 1,000" in page.find(".//summary").text
    assert page.xpath("//meta[@name='structgen-evaluation']/@content") == ["1"]


def test_a_report_replaces_only_another(marked_up):
    assert html.tostring(page_of(marked_up)) == html.tostring(page_of(marked_up))
    Path("mine.html").write_text("<!doctype html><p>Mine")
    for path in ("mine.html", ".", "nowhere/eval.html"):
        with pytest.raises(OutputError, match=path):
            marked_up.write_report(path)
    assert Path("mine.html").read_text() == "<!doctype html><p>Mine"


def test_json_has_a_version_exact_numbers_and_no_nan():
    evaluation = evaluation_of([Example("a", '{"n": 0.12345678901234567890}')], TrialResult("run", [Outcome("{}")]))
    data = json.loads(evaluation.to_json(), parse_float=str, parse_constant=pytest.fail)
    [column] = data["columns"]
    assert (data["format"], data["version"], column["overall"]["precision"]["value"]) == ("structgen-eval", 1, None)
    assert column["mistakes"][0]["label"] == "0.12345678901234567890"

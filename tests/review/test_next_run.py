"""What `structgen extract` makes of corrections."""

# ruff: noqa: F811

import json
import os
import threading
from pathlib import Path

import pytest

import structgen
from structgen.extraction.examples.corrections import reviewed_examples
from structgen.extraction.examples.equality import text_key
from structgen.review.opening import open_review
from structgen.runs.journal import Journal
from structgen.runs.locks import locked, locked_briefly
from structgen.testing import ScriptedModel
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.review.reviewing import RECEIPT, User, extract, receipt, reviewing, written  # noqa: F401
from tests.runs.test_from_python import WORD, rows_of


@pytest.fixture
def reviewed(extract):
    """Al's total is corrected, and Bea's record is accepted whole."""
    extract("out.jsonl", "--report", "report.html")
    with reviewing() as user:
        user.does("Al", "pick", "/total", "7.50")
        user.does("Bea", "accept_record")


def shops_and_totals(output="out.jsonl"):
    return [(row["shop"], row["total"]) for row in written(output).values()]


RENEWED = [("Al Stores", 7.5), ("Bea", 10), ("Cleo Stores", 10)]


def test_the_same_command_learns_from_new_corrections_once(reviewed, extract):
    status, _, err = extract("out.jsonl", "--report", "report.html")
    assert (status, "new corrections" in err, extract.asked) == (0, True, ["Al", "Cleo"]), err
    assert (extract.examples["Al"], len(extract.examples), shops_and_totals()) == ({"total": 7.5}, 2, RENEWED)
    assert set(Journal.of(Path("out.jsonl")).examples) == {text_key(receipt("Al")), text_key(receipt("Bea"))}
    before = Path("out.jsonl").read_bytes()
    assert (extract().status, extract.asked, Path("out.jsonl").read_bytes()) == (0, [], before)
    assert len(reviewed_examples(Path("out.jsonl"))) == 2


def test_a_correction_can_be_undone_after_the_next_run(reviewed, extract):
    extract()
    with reviewing() as user:
        user.session.undo()
        user.session.undo()
    assert (shops_and_totals()[0], written()["Bea"]["_confidence"]) == (("Al Stores", 10), 0.57)
    assert (extract().status, extract.asked) == (0, [])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_run_that_is_stopped_while_it_learns_from_corrections_resumes(extract, name):
    write({"in/Di.txt": receipt("Di")})
    extract(name)
    with reviewing(name) as user:
        user.does("Cleo", "type", "/shop", "Mine")
        user.does("Di", "accept_record")

    def stop():
        if extract.asked == ["Al"]:
            raise KeyboardInterrupt

    extract.before_each = stop
    assert (extract(name).status, len(reviewed_examples(Path(name)))) == (130, 2)
    assert (extract(name).status, extract.asked, len(extract.examples)) == (0, ["Bea", "Cleo"], 2)
    assert [row["shop"] for row in rows_of(name)] == ["Al Stores", "Bea Stores", "Mine", "Di"]


def test_starting_again_keeps_the_corrections(reviewed, extract):
    for start_again in (
        lambda: extract("out.jsonl", "--overwrite", "--locale", "en"),
        lambda: os.remove("out.jsonl") or extract(),
    ):
        assert (start_again().status, shops_and_totals()) == (0, RENEWED)


def test_another_schema_keeps_the_corrections_that_fit_it(reviewed, extract):
    fields = RECEIPT["properties"] | {"total": {"type": "number", "minimum": 8}, "note": {"type": "string"}}
    write({"receipt.json": json.dumps(RECEIPT | {"properties": fields})})
    assert extract("out.jsonl", "--overwrite").status == 0
    assert (shops_and_totals()[:2], list(extract.examples)) == ([("Al Stores", 10), ("Bea", 10)], ["Bea"])
    with reviewing() as user:
        assert (user.rows("Bea")["/shop"]["isChecked"], user.record("Bea")["isWhole"]) == (True, False)
        assert not user.rows("Al")["/total"]["isChecked"]


@pytest.mark.parametrize("output", [["new.jsonl"], ["out.jsonl", "--overwrite"]])
def test_reuse_carries_corrections_and_only_new_records_learn_from_them(reviewed, extract, output):
    write({"in/Abe.txt": receipt("Abe")})
    assert (extract(*output, "--reuse", "out.jsonl").status, extract.asked, len(extract.examples)) == (0, ["Abe"], 2)
    assert shops_and_totals(output[0]) == [("Abe Stores", 10), ("Al", 7.5), ("Bea", 10), ("Cleo", 10)]
    assert (extract(output[0]).status, extract.asked, len(reviewed_examples(Path(output[0])))) == (0, [], 2)


def test_what_was_checked_in_the_new_output_stands_over_what_is_carried(reviewed, extract):
    extract("new.jsonl", "--reuse", "out.jsonl")
    assert extract.examples == {}
    with reviewing("new.jsonl") as user:
        user.does("Al", "type", "/total", "8")
    assert extract("new.jsonl", "--reuse", "out.jsonl").status == 0
    assert written("new.jsonl")["Al"]["total"] == 8


def test_corrections_join_the_examples_that_are_given_and_teach_another_run(extract):
    given = [
        {"text": receipt("Al"), "value": {"shop": "Al Stores", "total": 1}},
        {"text": "Zed", "value": {"shop": "Zed"}},
    ]
    command = ["out.jsonl", "--examples", "-"]
    extract(*command, stdin=json.dumps(given).encode())
    with reviewing() as user:
        user.does("Al", "pick", "/total", "7.50")
    assert extract(*command, stdin=json.dumps(given).encode()).status == 0
    assert extract.examples == {"Al": {"shop": "Al Stores", "total": 7.5}, "Zed": {"shop": "Zed"}}
    assert (extract("other.csv", "--examples", "out.jsonl").status, extract.examples) == (0, {"Al": {"total": 7.5}})


def test_an_output_is_its_own_examples_only_by_its_corrections(extract):
    extract()
    assert "Give the result another name" in extract("out.jsonl", "--examples", "out.jsonl", "--overwrite").err
    with reviewing() as user:
        user.does("Al", "accept", "/shop")
    assert (extract("out.jsonl", "--examples", "out.jsonl").status, list(extract.examples)) == (0, ["Al"])


def test_the_file_of_corrections_serves_as_examples_without_its_output(reviewed, extract):
    assert extract("out.jsonl", "--examples", "out.jsonl.corrections").status == 0
    os.remove("out.jsonl")
    assert extract("new.csv", "--examples", "out.jsonl.corrections").status == 0
    assert (extract.examples["Al"], len(extract.examples)) == ({"total": 7.5}, 2)


def test_corrections_that_are_made_during_a_run_reach_its_output(reviewed, extract):
    with open_review(Path("out.jsonl"), notify=print) as session:
        extract.before_each = lambda: extract.asked and User(session).does("Al", "type", "/shop", "Late")
        assert extract().status == 0
        assert shops_and_totals() == [("Late", 7.5), *RENEWED[1:]]
        assert session.finish() is None


def test_a_run_waits_for_a_review_that_is_writing():
    order, is_writing = [], threading.Event()

    def run():
        is_writing.wait()
        with locked(Path("out.csv")):
            order.append("run")

    (thread := threading.Thread(target=run)).start()
    with locked_briefly(Path("out.csv")):
        is_writing.set()
        thread.join(0.2)
        order.append("review")
    thread.join()
    assert order == ["review", "run"]


def test_an_output_among_its_inputs_does_not_read_its_corrections(extract):
    extract("in/out.jsonl")
    with reviewing("in/out.jsonl") as user:
        user.does("Al", "accept", "/shop")
    assert (extract("in/out.jsonl").status, extract.asked) == (0, ["Al", "Bea", "Cleo"])


def test_a_model_learns_from_corrections_through_extract_files():
    write({"t.csv": "text\nAda paid\nBo left\n"})
    with ScriptedModel(['{"word": "Ada"}', '{"word": "Bo"}', '{"word": "left"}'], n_parallel=1) as model:
        structgen.extract_files("t.csv", WORD, "out.csv", model=model)
        with reviewing("out.csv") as user:
            user.does("t.csv:2", "type", "/word", "paid")
        summary = structgen.extract_files("t.csv", WORD, "out.csv", model=model)
    assert ([row["word"] for row in rows_of("out.csv")], summary.resumed) == (["paid", "left"], 0)
    assert '"paid"' in model.prompts[-1]

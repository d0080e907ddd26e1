"""What each action makes of a record, of its row in the output, and of its example."""

# ruff: noqa: F811

import json
import random
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from structgen.errors import InputError
from structgen.extraction.examples.corrections import reviewed_examples
from structgen.review.edits import Edit
from structgen.runs.outcomes import Outcome
from structgen.runs.pointers import value_at
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.review import reviewing as made_up
from tests.review.reviewing import RECEIPT, extract, receipt, reviewing, written  # noqa: F401

TEXT = receipt("Al")
TEA, CAKE = {"item": "Tea", "price": 3}, {"item": "Cake", "price": 4.5}


def at(words):
    return TEXT.index(words), TEXT.index(words) + len(words)


def labels():
    return [json.loads(example.json) for example in reviewed_examples(Path("out.jsonl")) or ()]


@pytest.mark.parametrize(
    ("edit", "place", "value", "words", "label"),
    [
        (("accept", "/total"), "/total", 10, "10.00", {"total": 10}),
        (("pick", "/total", "7.50"), "/total", 7.5, "7.50", {"total": 7.5}),
        (("type", "/total", "$7.5"), "/total", 7.5, "7.50", {"total": 7.5}),
        (("type", "/total", "99"), "/total", 99, None, {"total": 99}),
        (("type", "/total", " "), "/total", None, None, {"total": None}),
        (("type", "/date", "2026-03-03"), "/date", "2026-03-03", "3 March 2026", {"date": "2026-03-03"}),
        (("type", "/shop", "al stores"), "/shop", "al stores", "Al Stores", {"shop": "al stores"}),
        (
            ("select", "/date", "", at("\n3 March 2026\n")),
            "/date",
            "2026-03-03",
            "3 March 2026",
            {"date": "2026-03-03"},
        ),
        (("select", "/shop", "", at("Stores\n3")), "/shop", "Stores 3", "Stores\n3", {"shop": "Stores 3"}),
        (("pick", "/paid", '"cash"'), "/paid", "cash", None, {"paid": "cash"}),
        (("remove", "/total"), "/total", None, None, {"total": None}),
        (("pick", "/staff", '"Bo"'), "/staff/1", "Bo", "Bo", {"staff": ["Ann", "Bo"]}),
        (("select", "/staff", "", at("Al")), "/staff/0", "Al", "Al", {"staff": ["Al", "Ann"]}),
        (("type", "/staff/0", "Bo"), "/staff/0", "Bo", "Bo", {"staff": ["Bo"]}),
        (("remove", "/staff/0"), "/staff", [], None, {"staff": []}),
        (("accept", "/lines/0/price"), "/lines/0/price", 3, "3.00", {"lines": [{"price": 3}]}),
        (("accept", "/lines"), "/lines/0/item", "Tea", "Tea", {"lines": [TEA]}),
        (("pick", "/lines", '{"item": "Cake", "price": 4.50}'), "/lines/1/price", 4.5, "4.50", {"lines": [{}, CAKE]}),
        (("remove", "/lines/0"), "/lines", [], None, {"lines": []}),
    ],
)
def test_an_edit_reaches_the_output_with_its_span_and_alone_becomes_a_label(extract, edit, place, value, words, label):
    extract()
    before = written()
    with reviewing() as user:
        user.does("Al", *edit)
    row = written()["Al"]
    assert (value_at(row, place), row["_confidences"][place], row["_error"]) == (value, 1, None)
    assert ((span := row["_spans"].get(place)) and TEXT[slice(*span)]) == words
    assert (labels(), written()["Bea"]) == ([label], before["Bea"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("type", "/total", "lots"), "lots"),
        (("type", "/total", "-3"), "-3"),
        (("type", "/date", "2026-02-30"), "2026-02-30"),
        (("type", "/shop", "x" * 61), "xxx"),
        (("type", "/paid", "cheque"), "cheque"),
        (("type", "/shop", ""), "does not let shop be absent"),
        (("remove", "/lines/0/item"), "does not let item be absent"),
        (("select", "/total", "", at("Tea")), "Tea"),
        (("select", "/shop", "", (5, 9999)), "Select some words"),
        (("pick", "/total", "-1"), "no longer among"),
        (("add", "/shop"), "Nothing can be added"),
    ],
)
def test_an_edit_that_breaks_the_schema_is_refused_and_leaves_nothing(extract, edit, message):
    extract()
    with reviewing() as user, pytest.raises(InputError, match=message):
        user.does("Al", *edit)
    assert not Path("out.jsonl.corrections").exists()


def test_a_replaced_value_becomes_a_candidate(extract):
    extract()
    with reviewing() as user:
        user.does("Al", "pick", "/total", "7.50")
        assert [it["value"] for it in user.rows("Al")["/total"]["candidates"]] == ["10", None]


def test_a_new_item_has_an_error_until_it_is_filled_in_and_keeps_its_notes_when_one_before_it_goes(extract):
    extract()
    with reviewing() as user:
        assert "'item' is a required property" in user.does("Al", "add", "/lines")["error"]
        with pytest.raises(InputError, match="item needs a value"):
            user.does("Al", "accept_record")
        assert user.does("Al", "type", "/lines/1/item", "Cake")["error"] is None
        user.does("Al", "remove", "/lines/0")
    row = written()["Al"]
    assert (row["lines"], TEXT[slice(*row["_spans"]["/lines/0/item"])]) == ([CAKE | {"price": None}], "Cake")
    assert ("/lines/0/price" in row["_spans"], labels()) == (False, [{"lines": [{"item": "Cake"}]}])


def test_a_failed_record_comes_first_and_can_be_filled_in(extract):
    write({"in/Di.txt": "Di Stores", "in/empty.txt": " "})
    assert extract().status == 3
    with reviewing() as user:
        status = user.session.status(None)
        assert [it["source"][3:-4] for it in status["records"]] == ["Di", "Cleo", "Bea", "Al"]
        assert status["textless"] == 1
        user.does("Di", "type", "/shop", "Di Stores")
        assert user.does("Di", "accept_record")["isWhole"]
    row = json.loads(Path("out.jsonl").read_text().splitlines()[3])
    assert (row["shop"], row["_error"], row["_confidence"]) == ("Di Stores", None, 1)
    assert labels() == [{"shop": "Di Stores", "date": None, "total": None, "staff": [], "lines": [], "paid": None}]


@pytest.mark.parametrize(
    ("schema", "found", "edits", "value"),
    [
        ({"enum": ["a", "b"]}, '"a"', [("pick", "", '"b"')], "b"),
        ({"type": "boolean"}, "true", [("pick", "", "false")], False),
        ({"type": "array", "items": {"type": "integer"}}, "[1]", [("type", "", "3")], [1, 3]),
        ({"type": "object"}, '{"a": 1}', [("type", "", '{"a": 2}')], {"a": 2}),
        (
            {"anyOf": [{"$ref": "line.json"}, {"type": "null"}]},
            "null",
            [("add", ""), ("type", "/item", "Tea")],
            TEA | {"price": None},
        ),
    ],
)
def test_a_schema_need_not_be_a_plain_object(extract, monkeypatch, schema, found, edits, value):
    write({"receipt.json": json.dumps(schema), "line.json": json.dumps(made_up.LINE)})
    monkeypatch.setattr(made_up, "found_in", lambda *_, **__: Outcome(found))
    extract()
    Path("line.json").unlink()
    with reviewing() as user:
        for edit in edits:
            user.does("Al", *edit)
    assert written()["Al"]["value"] == value


def test_an_edit_of_what_has_changed_elsewhere_is_refused_but_one_of_another_value_is_not(extract):
    extract()
    with reviewing() as one, reviewing() as other:
        key, seen = other.record("Al")["key"], other.rows("Al")
        one.does("Al", "type", "/total", "1")
        with pytest.raises(InputError, match="changed elsewhere"):
            other.session.edit(key, seen["/total"]["stamp"], Edit("accept", "/total"))
        other.session.edit(key, seen["/shop"]["stamp"], Edit("type", "/shop", "Al's"))
    assert labels() == [{"shop": "Al's", "total": 1}]


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_keep_the_notes_with_their_values_and_undo_gives_back_each_state(extract, seed):
    extract()
    rng, original = random.Random(seed), Path("out.jsonl").read_bytes()
    with reviewing() as user:
        states = [user.record("Al")["rows"]]
        for _ in range(60):
            row = rng.choice(states[-1])
            picked = rng.choice([*row["candidates"], {"json": ""}])["json"]
            edit = rng.choice(
                [("accept",), ("add",), ("remove",), ("pick", picked), ("type", rng.choice(["Cake", "3.00"]))]
            )
            with suppress(InputError):
                size = Path("out.jsonl.corrections").read_text().count('"correction"') if states[1:] else 0
                rows = user.does("Al", edit[0], row["pointer"], *edit[1:])["rows"]
                states += [rows] * (Path("out.jsonl.corrections").read_text().count('"correction"') - size)
            for shown in (it for it in states[-1] if it["span"]):
                words = TEXT[slice(*shown["span"])]
                assert words == shown["value"] or float(words) == float(shown["value"])
    row = written()["Al"]
    assert jsonschema.Draft202012Validator(RECEIPT).is_valid(
        {key: it for key, it in row.items() if key in RECEIPT["required"]}
    ) == (row["_error"] is None)
    assert len(states) > 10
    with reviewing() as user:
        for state in reversed(states[:-1]):
            assert user.session.undo()["rows"] == state
        with pytest.raises(InputError, match="nothing to undo"):
            user.session.undo()
    assert (Path("out.jsonl").read_bytes(), labels()) == (original, [])

import json
import math
import random
from decimal import Decimal

import pytest

from structgen.evaluation.scoring import TrialResult, scorecards
from structgen.extraction.examples.example import Example
from structgen.runs.outcomes import Outcome


def scored(label, value, text="text", **outcome):
    trial = TrialResult("run", [Outcome(json.dumps(value), **outcome)])
    return scorecards([Example(text, json.dumps(label), "row 2")], [trial], precision=0.9)[0]


def counts(card):
    return {name: (it.right, it.given, it.labelled) for name, it in card.fields.items()}


def line(item, amount):
    return {"item": item, "amount": amount}


@pytest.mark.parametrize(
    ("label", "value", "expected"),
    [
        ({"a": "Acme, Ltd."}, {"a": "ACME LTD", "b": "unlabelled"}, {"a": (1, 1, 1)}),
        ({"a": "8.50"}, {"a": 8.5}, {"a": (1, 1, 1)}),
        ({"a": "x"}, {"a": "y"}, {"a": (0, 1, 1)}),
        ({"a": "x"}, {}, {"a": (0, 0, 1)}),
        ({"a": None}, {"a": "x"}, {"a": (0, 1, 0)}),
        ({"a": None, "b": []}, {"a": "", "b": None}, {}),
        ({"a": False, "b": 0}, {"a": False, "b": 0}, {"a": (1, 1, 1), "b": (1, 1, 1)}),
        ({"a": False}, {"a": 0}, {"a": (0, 1, 1)}),
        ({"s": {"city": "Bath"}}, {"s": {"city": "Bath", "name": "x"}}, {"s/city": (1, 1, 1)}),
        ({"s": {"city": "Bath", "name": None}}, {"s": None}, {"s/city": (0, 0, 1)}),
        ({"s": None}, {"s": {"city": "Bath", "name": None}}, {"s/city": (0, 1, 0)}),
        ({"s": {"city": "Bath"}}, {"s": "Bath"}, {"s/city": (0, 0, 1), "s": (0, 1, 0)}),
        ({"tags": ["a", "b", "b", "d"]}, {"tags": ["b", "c", "a", "a"]}, {"tags": (2, 4, 4)}),
        ({"tags": ["a"]}, {"tags": []}, {"tags": (0, 0, 1)}),
        ({"tags": []}, {"tags": ["a"]}, {"tags": (0, 1, 0)}),
        ({"a/b": 1}, {"a/b": 1}, {"a~1b": (1, 1, 1)}),
        ("spam", "spam", {"value": (1, 1, 1)}),
        ([{"a": 1}], [{"a": 1}], {"*/a": (1, 1, 1)}),
        (
            {"lines": [line("tea", 2), line("jam", 3)]},
            {"lines": [line("jam", 4), line("bun", 9), line("tea", 2)]},
            {"lines/*/item": (2, 3, 2), "lines/*/amount": (1, 3, 2)},
        ),
        ({"lines": [{"amount": 2}]}, {"lines": [line("bun", 9), line("tea", 2)]}, {"lines/*/amount": (1, 2, 1)}),
        ({"lines": [{"amount": 2}, {}]}, {"lines": [line("bun", 9), line("tea", 2)]}, {"lines/*/amount": (1, 1, 1)}),
        (
            {"lines": [line("tea", 2), {"amount": 3}]},
            {"lines": [line("tea", 2), line("bun", 9)]},
            {"lines/*/item": (1, 1, 1), "lines/*/amount": (1, 2, 2)},
        ),
        (
            {"lines": [{"item": "tea"}, line("tea", 2)]},
            {"lines": [line("tea", 2), line("tea", 5)]},
            {"lines/*/item": (2, 2, 2), "lines/*/amount": (1, 1, 1)},
        ),
    ],
)
def test_each_labelled_value_counts_once_for_its_field(label, value, expected):
    assert counts(scored(label, value)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_the_order_of_items_never_matters_and_each_count_is_explained(seed):
    draw = random.Random(seed)

    def record():
        lines = [line(draw.choice("abc"), draw.choice([1, 2, None])) for _ in range(draw.randrange(1, 6))]
        return {"lines": lines, "tags": draw.choices("abc", k=draw.randrange(4))}

    def shuffled(value):
        return {key: draw.sample(items, len(items)) for key, items in value.items()}

    label, value = record(), record()
    card = scored(label, value)
    assert scored(shuffled(label), shuffled(value)).overall == card.overall
    assert scored(label, shuffled(label)).mistakes == ()
    assert sum(it.value is not None for it in card.mistakes) == card.overall.given - card.overall.right
    assert sum(it.label is not None for it in card.mistakes) == card.overall.labelled - card.overall.right


def test_precision_recall_and_f1_follow_from_the_counts():
    score = scored({"tags": list("abcd")}, {"tags": list("ax")}).overall
    assert (score.precision.value, score.recall.value, score.f1.value) == (1 / 2, 1 / 4, 1 / 3)
    assert math.isnan(scored({"a": 1}, {}).overall.precision.value)


def test_a_failed_record_misses_all_its_labels_even_if_it_has_a_value():
    card = scored({"a": 1, "b": [2, 3]}, {"a": 1}, error="cut short", confidences={"/a": 1.0})
    assert (counts(card), card.failed) == ({"a": (0, 0, 1), "b": (0, 0, 2)}, 1)
    assert {it.error for it in card.mistakes} == {"cut short"}
    assert (card.accepted_values.total, card.accepted_values.curve, card.accepted_records.curve) == (3, (), ())


@pytest.mark.parametrize("label", ["Bath", "BA1"])
def test_a_label_may_be_from_before_or_after_a_validator(label):
    assert scored({"a": label}, {"a": "BA1"}, written='{"a": "Bath"}').mistakes == ()


def test_a_null_counts_once_for_confidence_and_an_unlabelled_value_never():
    confidences = {"/a": 0.9, "/tags": 0.7, "/other": 0.1}
    card = scored({"a": None, "tags": ["x", "y"]}, {"a": None, "tags": [], "other": 1}, confidences=confidences)
    assert [(band.count, band.precision) for band in card.bands] == [(1, 0), (1, 1)]
    assert card.calibration_error == pytest.approx(0.4)
    assert card.accepted_records.curve[0].threshold == 0.1  # As in the column `_confidence`.


def test_mistakes_have_their_passages_and_the_most_confident_come_first():
    text = "Acme\nSubtotal 9.00\nTotal 1,010.50"
    card = scored(
        {"shop": "Bo's", "total": 1010.5},
        {"shop": "Acme", "total": 9},
        text,
        spans={"/shop": (0, 4), "/total": (14, 18)},
        confidences={"/shop": 0.2, "/total": 0.8},
    )
    total, shop = card.mistakes
    assert (total.document, total.value, total.label, total.confidence) == ("row 2", 9, Decimal("1010.5"), 0.8)
    assert (total.passage.before, total.passage.words) == ("Acme\nSubtotal ", "9.00")
    assert (total.label_passage.words, shop.label_passage) == ("1,010.50", None)


@pytest.mark.parametrize(
    ("label", "text", "words"),
    [
        ("2026-03-03", "Paid on 3 March 2026.", "3 March 2026"),
        ("8.50", "Total 18.50, then 8.5", "8.5"),
        ("acme ltd", "Macme Ltd, not ACME,\nLtd.", "ACME,\nLtd"),
        ("東京", "私は東京に住む", "東京"),
        ("AB12", "RefAB12", "AB12"),
        (True, "true", None),
        (5, "15 items", None),
        ("(*", "a b", None),
    ],
)
def test_a_label_is_found_as_the_text_spells_it(label, text, words):
    [mistake] = scored({"a": label}, {}, text).mistakes
    assert (mistake.label_passage and mistake.label_passage.words) == words

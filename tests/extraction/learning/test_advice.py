"""The rankers, with drafts that stand for what a model found."""

import json
from dataclasses import replace

import pytest

from structgen.extraction.learning.lacking import lacking_labels
from structgen.extraction.questions.settling import put_together
from structgen.extraction.values import Leaf, RecordDraft, dumps, leaves
from tests.extraction.learning.delivery_notes import NOTE, Taught, note
from tests.extraction.passages import MAYBE, NUMBER, STRING, record


@pytest.fixture(scope="module")
def taught():
    return Taught(NOTE, [note(seed) for seed in range(40)])


def at(text, words, confidence, spelled=None):
    return Leaf(spelled or json.dumps(words), confidence, (text.index(words), text.index(words) + len(words)))


def weighed(taught, text, **values):
    blank = {keys: Leaf("[]" if keys[-1] == "seals" else "null", 0.5) for keys, _ in taught.record.members()}
    draft = RecordDraft(blank | {(key,): tree for key, tree in values.items()})
    taught.advice(text).weigh(draft)
    return put_together(taught.record, draft).tree


@pytest.mark.parametrize("seed", range(100, 112))
def test_values_that_no_example_has_are_found_by_the_words_around_them(taught, seed):
    text, label = note(seed)
    tree = weighed(taught, text)
    value = json.loads(dumps(tree))
    assert value | {"seals": sorted(value["seals"])} == label | {"seals": sorted(label["seals"])}
    assert text[slice(*tree["carrier"].span)] == label["carrier"]


def test_the_examples_overrule_the_model_whose_choice_stays_as_an_alternative(taught):
    text, label = note(100)
    gross = text.split("Gross ")[1][:3]
    tree = weighed(taught, text, weight=at(text, gross, 0.9, gross), seals=[at(text, "Delivery", 0.6)])
    assert (tree["weight"].json, tree["weight"].others[0].json) == (str(label["weight"]), gross)
    assert [json.loads(item.json) for item in tree["seals"]] == label["seals"]
    assert tree["weight"].confidence + sum(other.confidence for other in tree["weight"].others) <= 1


def test_an_examples_value_is_not_given_to_its_twin_that_lacks_it(taught):
    text, label = note(3)
    twin = text.replace(f"Via {label['carrier']}\n", "").replace(f"Tare {label['weight']}\n", "")
    tree = weighed(taught, twin)
    assert (tree["carrier"].json, tree["weight"].json) == ("null", "null")
    assert all(leaf.span or leaf.is_absent for _, leaf in leaves(tree))


def test_one_correction_is_enough_for_the_next_document_of_its_kind():
    heading = "Quick Bite\nMarlow Foods Ltd\n4 Mill Lane\nThank you for your visit\nTotal "
    one = Taught(record(firm=MAYBE), [(f"{heading}4.50", {"firm": "Marlow Foods Ltd"})])
    tree = weighed(one, text := f"{heading}12.00", firm=at(text, "Quick Bite", 0.9))
    assert tree["firm"].json == '"Marlow Foods Ltd"'


def test_a_field_without_labels_keeps_the_models_value():
    partly = Taught(NOTE, [(text, {"weight": label["weight"]}) for text, label in map(note, range(10))])
    text, _ = note(100)
    assert list(partly.knowledge.rankers) == ["/weight"]
    assert weighed(partly, text, carrier=at(text, "Delivery", 0.8))["carrier"].json == '"Delivery"'


def test_a_column_is_learned_from_the_rows_that_are_labelled():
    def table(seed):
        rows = [(f"Part{name}", seed + 3 * index + 1, 50 + 2 * seed + index) for index, name in enumerate("abc")]
        return "\n".join(f"{name}  {ordered} ordered  {sent} sent" for name, ordered, sent in rows), rows

    schema = record(lines={"type": "array", "items": record(name=STRING, count=NUMBER)})
    pairs = [
        (text, {"lines": [{"count": row[2]} if index == seed % 3 else {} for index, row in enumerate(rows)]})
        for seed, (text, rows) in enumerate(map(table, range(30)))
    ]
    text, rows = table(40)
    lines = [
        {"name": at(text, name, 0.9), "count": at(text, str(ordered), 0.7, str(ordered))} for name, ordered, _ in rows
    ]
    value = json.loads(dumps(weighed(Taught(schema, pairs), text, lines=lines)))
    assert value["lines"] == [{"name": name, "count": sent} for name, _, sent in rows]


def test_the_model_is_sent_to_the_likely_parts_of_a_long_document():
    def long(seed):
        text, label = note(seed)
        filler = "The goods remain ours until they are paid for in full. " * 40
        return f"{filler}\n{text}\n{filler}", {"weight": label["weight"]}

    text, _ = long(100)
    [(start, end)] = Taught(record(weight=NUMBER), [*map(long, range(24))]).advice(text).stretches()
    assert "Tare" in text[start:end]
    assert end - start < len(text) / 4
    assert Taught(record(weight=NUMBER), [*map(long, range(4))]).advice(text).stretches() == []


def test_labels_that_their_texts_lack_are_reported():
    text, label = note(1)
    notes = lacking_labels(Taught(NOTE, [note(0), (text, label | {"carrier": "Nobody", "weight": 7})]).corpus)
    assert notes == [
        'row 1: the text lacks "Nobody", the label of /carrier.',
        "row 1: the text lacks 7, the label of /weight.",
    ]


def test_an_example_is_never_its_own_neighbour(taught):
    survey = taught.corpus.example(5)
    assert 5 not in dict(survey.neighbours)
    assert survey.uses(("carrier",), next(iter(taught.corpus.keys(5, ("carrier",))))) == 0


def test_labels_that_differ_only_in_punctuation_get_their_own_votes():
    pairs = [
        (f"{word} sample {n}00", {"group": it})
        for n in range(8)
        for word, it in [("plus", "top-up"), ("minus", "Top up")]
    ]
    tree = weighed(
        Taught(record(group={"enum": ["top-up", "Top up"]}), pairs), "minus sample", group=Leaf('"top-up"', 0.6)
    )
    assert tree["group"].json == '"Top up"'


def rows_of(schema, text_of, items_of):
    return Taught(
        record(rows={"type": "array", "items": schema}),
        [(text_of(it), {"rows": it}) for it in map(items_of, range(12))],
    )


def test_each_row_keeps_its_own_spelling_and_span_however_many_rows_there_are():
    def text_of(rows):
        return "\n".join(f"{row['name']}   {row['dose']}" for row in rows)

    doses = rows_of(
        record(name=STRING, dose=STRING), text_of, lambda seed: [{"name": f"Drug{seed}", "dose": "1.25 mg"}]
    )
    rows = [{"name": f"Pill{n}x", "dose": it} for n, it in enumerate(["12.5 mg", "1.25 MG", *["1.25 mg"] * 520])]
    text, tree = text_of(rows), []
    for row in rows:
        start = text.index(row["name"]) + len(row["name"]) + 3
        tree.append(
            {"name": at(text, row["name"], 0.9), "dose": Leaf(json.dumps(row["dose"]), 0.9, (start, start + 7))}
        )
    assert json.loads(dumps(weighed(doses, text, rows=tree)))["rows"] == rows


def test_items_on_one_line_do_not_take_each_others_values():
    def text_of(rows):
        return "Please send " + " and ".join(f"{row['count']} {row['name']}" for row in rows)

    orders = rows_of(record(name=STRING, count=NUMBER), text_of, lambda seed: [{"name": "Tea", "count": seed + 2}])
    rows = [{"name": "Tea", "count": 12}, {"name": "Nails", "count": 7}, {"name": "Jam", "count": 40}]
    text = text_of(rows)
    tree = [
        {"name": at(text, it["name"], 0.7), "count": at(text, str(it["count"]), 0.7, str(it["count"]))} for it in rows
    ]
    assert json.loads(dumps(weighed(orders, text, rows=tree)))["rows"] == rows


def test_a_number_may_be_in_two_lists_and_twice_in_one():
    def case(first, second):
        return f"Ordered: {first}, {first}\nShipped: {first}, {second}", {
            "ordered": [first] * 2,
            "shipped": [first, second],
        }

    numbers = {"type": "array", "items": {"type": "integer"}}
    both = Taught(record(ordered=numbers, shipped=numbers), [case(seed + 10, seed + 50) for seed in range(12)])
    text, label = case(33, 77)
    said = [Leaf(text[start : start + 2], 0.9, (start, start + 2)) for start in (9, 13, 25, 29)]
    tree = weighed(both, text, ordered=said[:2], shipped=said[2:])
    assert [(leaf.json, leaf.span) for _, leaf in leaves(tree)] == [(leaf.json, leaf.span) for leaf in said]
    assert json.loads(dumps(tree)) == label


def test_a_list_keeps_the_items_that_its_schema_needs():
    pairs = [(text, {"seals": label["seals"]}) for text, label in map(note, range(30)) if label["seals"]]
    needing = Taught(record(seals={"type": "array", "items": STRING, "minItems": 1}), pairs)
    text = "Delivery note\nsecured with QX77"
    assert len(weighed(needing, text, seals=[at(text, "QX77", 0.6)])["seals"]) == 1


def test_a_record_that_the_model_wrote_keeps_its_values(taught):
    text, _ = note(100)
    draft = RecordDraft({(): {"carrier": at(text, "Delivery", 0.6), "seals": [at(text, "note", 0.6)]}})
    taught.advice(text).weigh(draft)
    assert json.loads(dumps(draft.values[()])) == {"carrier": "Delivery", "seals": ["note"]}


def test_few_examples_do_not_make_a_doubtful_date_look_sure():
    text = "Delivery note\nLoaded 03/04/2026"
    said = replace(at(text, "03/04/2026", 0.5, '"2026-03-04"'), most=0.5)
    assert weighed(Taught(NOTE, [note(1), note(2)]), text, day=said)["day"].confidence <= 0.7

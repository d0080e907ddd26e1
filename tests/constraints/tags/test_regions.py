"""What masks leave to validation is validated, wherever the region stands."""

import json
import pickle
import random

import pytest

from structgen.constraints.grammar import pickle_compiled
from structgen.errors import InvalidOutputError, RefusedOutputError, UndecidedOutputError, UnenforceableError
from structgen.testing import ScriptedModel
from tests.constraints.tags.building import ANY, compiled, in_turn, schema, tag, token, triggered

WORDS = {"type": "array", "items": {"type": "string"}}
SET = schema(WORDS | {"uniqueItems": True})
TAGS = triggered(["<"], tag("<set>", SET, "</>"), tag("<list>", schema(WORDS), "</>"))
POINTER = "/format/tags/0/content/json_schema/uniqueItems"


def is_valid(grammar, text):
    try:
        return grammar.parse(text) == text
    except InvalidOutputError:
        return False


def test_a_keyword_that_masks_cannot_enforce_is_refused_or_listed():
    with pytest.raises(UnenforceableError, match=f"(?s)at {POINTER}: .*strict=False"):
        compiled(TAGS)
    grammar = compiled(TAGS, strict=False)
    assert [keyword.pointer for keyword in grammar.unenforced] == [POINTER]
    assert [row.pointer for row in grammar.explain() if row.status == "validation"] == [POINTER]


@pytest.mark.parametrize("dump", [pickle.dumps, pickle_compiled])
def test_the_fault_says_which_region_it_is_in(dump):
    grammar = compiled(TAGS, strict=False)
    assert is_valid(grammar, '<set>["a"]</>')
    text = '<set>["é"]</>\né <set>["a", "a"]</> <set>["b", "b"]</>'
    with pytest.raises(InvalidOutputError, match=r"line 2, column 8: .*non-unique") as raised:
        pickle.loads(dump(grammar)).parse(text)
    assert raised.value.text == text


def test_only_the_regions_of_that_schema_are_held_to_it():
    grammar, rng = compiled(TAGS, strict=False), random.Random(0)
    for _ in range(200):
        values = [rng.choices(["a", "</>", '<set>["a", "a"]'], k=rng.randrange(3)) for _ in range(4)]
        kinds = rng.choices(["set", "list", None], k=4)
        parts = zip(kinds, map(json.dumps, values), strict=True)
        text = "".join(f"<{kind}>{value}</>" if kind else value.replace("<", "") for kind, value in parts)
        sets = [value for kind, value in zip(kinds, values, strict=True) if kind == "set"]
        assert grammar.matches(text)
        assert is_valid(grammar, text) == all(len(set(value)) == len(value) for value in sets)


def test_one_valid_reading_of_an_ambiguous_text_is_enough():
    grammar = compiled(in_turn(ANY, SET, ANY), strict=False)
    assert is_valid(grammar, '["a", "a"] or ["a"]')
    assert not is_valid(grammar, '["a", "a"] or ["b", "b"]')


def test_a_text_with_too_many_readings_is_refused(monkeypatch):
    monkeypatch.setattr("structgen.constraints.tags.regions.SPARE_BYTES", 0)
    grammar = compiled(in_turn(ANY, schema({"type": "array", "uniqueItems": True}), ANY), strict=False)
    with pytest.raises(UndecidedOutputError, match="too many places"):
        grammar.parse("[" * 100 + "]")


def test_a_tag_that_names_tokens_cannot_leave_a_keyword_to_validation():
    with pytest.raises(UnenforceableError, match=r"/format/content/json_schema/uniqueItems: .*names tokens"):
        compiled(tag(token(1), SET, ""), strict=False)


@pytest.mark.parametrize("lead", ["", "Here, ", "[1, 2] ", "]} "])
def test_a_model_never_returns_a_region_that_is_invalid(lead):
    grammar, good = compiled(TAGS, strict=False), f'{lead}<set>["a", "b"]</>'
    assert ScriptedModel([good])("List them.", grammar) == good
    with pytest.raises(RefusedOutputError, match="non-unique"):
        ScriptedModel([good.replace("b", "a")], strict=False)("List them.", grammar)

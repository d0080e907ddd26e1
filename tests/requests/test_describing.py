import pytest

from structgen.requests.describing import bare_types, describe


@pytest.mark.parametrize(
    ("schema", "types"),
    [
        ({"type": "integer", "maximum": 5}, ["integer"]),
        ({"type": ["string", "null"]}, ["string", "null"]),
        ({"anyOf": [{"type": "number"}, {"type": "null"}, {"type": "number"}]}, ["number", "null"]),
        ({"anyOf": [{"type": "number"}, {"type": "object"}]}, []),
        ({"anyOf": [{"type": "number"}, True]}, []),
        ({"type": "string", "enum": ["a", "b"]}, []),
        ({"type": ["string", "null"], "enum": ["a", "b"]}, []),
        ({"type": "integer", "enum": [1, 2]}, ["integer"]),
        ({"type": "array"}, []),
        ({"$ref": "#/definitions/a", "type": "string", "enum": 5}, []),
        ({}, []),
        (True, []),
    ],
)
def test_a_value_is_bare_if_it_can_be_no_object_array_or_label(schema, types):
    assert bare_types(schema) == types


def test_a_bare_value_is_asked_for_in_words_and_keeps_its_bounds():
    assert describe({"type": "integer"}) == "Answer the question with an integer. Give only the answer."
    assert describe({"type": "integer", "maximum": 5}).endswith('{"type": "integer", "maximum": 5}')

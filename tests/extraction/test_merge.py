import json

import pytest

from structgen.extraction.merge import joined, merge
from structgen.extraction.values import Leaf, dumps

LOAN = Leaf('"loan"', 0, (0, 4), is_borrowed=True)


def leaf(value, confidence=0.5, at=None):
    return Leaf(json.dumps(value), confidence, None if at is None else (at, at + len(value)))


def merged(*trees, rule=lambda value: True):
    return json.loads(dumps(merge(trees, lambda tree: rule(json.loads(dumps(tree))))))


@pytest.mark.parametrize(
    ("trees", "expected"),
    [
        ([leaf(None, 0.99), leaf("a", 0.1)], "a"),
        ([leaf("a", 0.2), leaf("b", 0.6), leaf("c", 0.6)], "b"),
        ([{"a": leaf(1, 0.9), "b": leaf(1, 0.1)}, {"b": leaf(2), "c": leaf(3)}], {"a": 1, "b": 2, "c": 3}),
        ([leaf([], 0.9), [leaf(1)], leaf(None)], [1]),
        ([[leaf("x"), leaf("y")], [leaf("y"), leaf("z")]], ["x", "y", "z"]),
        ([[leaf(1), leaf(1)], [leaf(1), leaf(1), leaf(1)]], [1, 1, 1]),
        ([[{"fee": leaf(9)}], leaf([]), [{"fee": leaf(9)}]], [{"fee": 9}, {"fee": 9}]),
        ([[leaf("nut", at=0)], [leaf("nut", at=50)]], ["nut", "nut"]),
        ([[leaf("x", at=9)], [leaf("x", at=9)], [leaf("x", at=9)]], ["x"]),
        ([[leaf("x", at=9)], [LOAN]], ["x"]),
        ([LOAN, leaf(None)], None),
        (
            [[{"n": leaf("nut", at=9), "q": leaf("2", at=0)}], [{"n": leaf("nut", at=9), "q": leaf("2", at=7)}]],
            [{"n": "nut", "q": "2"}],
        ),
        ([[leaf("New", at=10)], [leaf("New York", 0.1, at=10)]], ["New York"]),
        ([[{"n": leaf("nut", at=0)}], [{"n": leaf("nut", at=50)}]], [{"n": "nut"}, {"n": "nut"}]),
        (
            [[{"n": leaf("nut", at=9), "q": leaf(None)}], [{"n": leaf("nut", at=9), "q": leaf(4)}]],
            [{"n": "nut", "q": 4}],
        ),
        (
            [[{"n": leaf("nut", at=9), "q": leaf(3)}], [{"n": leaf("nut", at=9), "q": leaf(4)}]],
            [{"n": "nut", "q": 3}, {"n": "nut", "q": 4}],
        ),
    ],
)
def test_the_rule(trees, expected):
    assert merged(*trees) == expected


def test_a_missing_value_is_as_sure_as_the_least_sure_chunk():
    assert merge([leaf(None, 0.99), leaf(None, 0.7), leaf(None, 0.9)], lambda _: True).confidence == 0.7


def test_a_list_with_a_limit_keeps_its_surest_items_in_order():
    first = {"tags": [leaf("a", 0.6), leaf("b", 0.1)], "name": leaf(None)}
    second = {"tags": [leaf("c", 0.9)], "name": leaf("Ada", 0.1)}
    assert merged(first, second, rule=lambda value: len(value["tags"]) <= 2) == {"tags": ["a", "c"], "name": "Ada"}


def test_the_branches_of_a_union_are_not_mixed():
    cat, dog = {"kind": leaf("cat", 0.3), "lives": leaf(9, 0.3)}, {"kind": leaf("dog"), "bark": leaf(True)}
    assert merged(cat, dog, rule=lambda value: len(value) == 2) == {"kind": "dog", "bark": True}


def test_a_later_mention_of_a_name_is_no_further_item():
    chunks = [["Acme Tools, Inc.", "Ana Ruiz"], ["ACME TOOLS", "Ana Ruiz", "Anabel", "Acme Paints"]]
    lists = [[Leaf(json.dumps(name), 0.9) for name in names] for names in chunks]
    assert json.loads(dumps(joined(lists, is_set=True))) == ["Acme Tools, Inc.", "Ana Ruiz", "Anabel", "Acme Paints"]

import json

from structgen.extraction.validation import first_valid
from structgen.extraction.values import Leaf, dumps


def leaf(*options):
    first, *others = (Leaf(str(value), confidence) for value, confidence in options)
    first.others = others
    return first


def search(tree, rule):
    found = first_valid(tree, lambda it: rule(json.loads(dumps(it))))
    return found and json.loads(dumps(found))


def adds_up(bill):
    return sum(bill["lines"]) == bill["total"]


def test_the_likeliest_record_that_holds_is_taken():
    lines = [leaf((4, 0.9), (9, 0.1)), leaf((5, 0.99))]
    assert search({"lines": lines, "total": leaf((14, 0.5), (9, 0.4))}, adds_up) == {"lines": [4, 5], "total": 9}
    assert search({"lines": lines, "total": leaf((14, 0.9), (9, 0.01))}, adds_up) == {"lines": [9, 5], "total": 14}


def test_a_doubtful_item_may_be_dropped():
    bill = {"lines": [leaf((4, 0.9)), leaf((5, 0.9)), leaf((9, 0.6))], "total": leaf((9, 0.9))}
    assert search(bill, adds_up) == {"lines": [4, 5], "total": 9}


def test_the_search_gives_up_in_bounded_time():
    tried = []
    assert search([leaf((1, 0.5), (2, 0.3), (3, 0.2)) for _ in range(30)], tried.append) is None
    assert 100 < len(tried) <= 2000

import json
import math

import pytest

from structgen.extraction.questions.inquiry import Proposal
from structgen.extraction.questions.settling import Answers, assemble
from structgen.extraction.values import Leaf, dumps
from tests.extraction.passages import MAYBE, NUMBER, STRING, planned, record

NEW_YORK = Proposal('"New York"', 4.0, (0, 8))


def value_of(schema, **options):
    tree, missing = assemble(planned(schema), Answers({tuple(key.split("__")): it for key, it in options.items()}))
    return list(missing) or json.loads(dumps(tree))


@pytest.mark.parametrize(
    ("kind", "options", "value"),
    [
        (MAYBE, [Proposal('"York"', 1.0, (4, 8))], None),
        (MAYBE, [Proposal('"York"', 3.0, (4, 8))], "York"),
        (MAYBE, [Proposal('"New York"', 3.0, (0, 8))], None),
        (STRING, [Proposal('"York"', 1.0, (4, 8))], "York"),
        (MAYBE, [Proposal('"York"', 1.0, (4, 8)), Proposal('"York"', 1.0, (10, 14))], "York"),
        (MAYBE, [Proposal('"Hull"', -0.1, (10, 14))], None),
        (STRING, [Proposal('"Hull"', -0.1, (10, 14))], "Hull"),
    ],
)
def test_fields_compete_for_a_span(kind, options, value):
    assert value_of(record(a=kind, b=MAYBE), a=options, b=[NEW_YORK]) == {"a": value, "b": "New York"}


def test_a_required_field_without_evidence_is_missing():
    schema = record(name=STRING, sums=record(net={"type": "number"}, total={"type": "number"}))
    amount = [Proposal("5", 3.0, (0, 1))]
    found = value_of(
        schema, name=[Proposal('"x"', -3.0, (2, 3))], sums__total=amount, sums__net=[Proposal("5", 1.0, (0, 1))]
    )
    assert found == ["/name", "/sums/net"]


def test_a_record_that_may_be_null_is_so_if_it_lacks_a_required_field_or_all():
    for inner in STRING, MAYBE:
        assert value_of(record(seller=record(name=inner) | {"type": ["object", "null"]}), seller__name=[]) == {
            "seller": None
        }


def test_confidence_is_a_values_share_of_the_odds_and_at_most_that_of_its_reading():
    options = [Proposal("1234", math.log(6), (0, 5)), Proposal("1234", math.log(6), (9, 14)), Proposal("7", 0, (6, 7))]
    assert assemble(planned(NUMBER), Answers({(): options})).tree == Leaf("1234", pytest.approx(0.75), (0, 5))
    assert assemble(planned(NUMBER), Answers({(): [Proposal("1234", 9, (0, 5), weight=0.7)]})).tree.confidence == 0.7


def test_a_list_keeps_its_surest_items_in_order_and_within_its_bounds():
    items = {(): [Leaf('"a"', 0.9), Leaf('"b"', 0.6), Leaf('"c"', 0.8)]}
    schema = {"type": "array", "items": STRING}
    assert dumps(assemble(planned(schema | {"maxItems": 2}), Answers(items=items)).tree) == '["a", "c"]'
    assert list(assemble(planned(schema | {"minItems": 4}), Answers(items=items)).missing) == [""]


def test_a_label_alone_does_not_make_an_optional_record_present():
    schema = record(payment=record(amount=NUMBER, paid={"type": "boolean"}) | {"type": ["object", "null"]})
    assert value_of(schema, payment__amount=[], payment__paid=[Proposal("false", 9.0)]) == {"payment": None}

from structgen.extraction.ranking import Ranking
from tests.extraction.passages import field_named

TEXTS = ["This lease is made today.", "The rent is due monthly.", "It is governed by the laws of Peru.", "Signed."]


def order(field):
    priors = Ranking(TEXTS).priors(field)
    assert max(priors) == 0
    return sorted(range(len(TEXTS)), key=lambda index: -priors[index])


def test_the_passage_with_a_fields_words_comes_first_and_then_the_opening():
    assert order(field_named("country", description="whose law governs it"))[:2] == [2, 0]
    assert order(field_named("monthlyRent"))[:2] == [1, 0]


def test_without_such_words_the_passages_are_read_in_order():
    assert order(field_named("colour")) == [0, 1, 2, 3]

import random
from itertools import product

import pytest

from structgen.extraction.folding import Folded, fold


@pytest.mark.parametrize(
    ("source", "folded"),
    [
        ("12 High Street,\n  Leeds\tLS1\xa04AB", "12 High Street, Leeds LS1 4AB"),
        ("an agree-\nment", "an agreement"),
        ("an agree-  \r\n  ment", "an agreement"),
        ("Ver\xadtrag", "Vertrag"),
        ("Rolls-\nRoyce", "Rolls-Royce"),
        ("Ein-\nund Ausgang", "Ein- und Ausgang"),
        ("Items:\n- tea\n- milk", "Items: - tea - milk"),
        ("pages 3-\n4", "pages 3- 4"),
    ],
)
def test_white_space_is_folded_and_broken_words_are_joined(source, folded):
    assert fold(source) == folded


@pytest.mark.parametrize("seed", range(30))
def test_every_span_leads_back_to_words_that_fold_to_it(seed):
    parts = ["ab", "Cd", "ef-\ngh", " ", "  ", "\n", "\t", "\r\n", "7", "北", ".", "i\xadj"]
    source = "".join(random.Random(seed).choices(parts, k=14))
    folded = Folded(source, 5)
    for start, end in product(folded.starts, folded.ends):
        if start < end:
            low, high = folded.unfold((start, end))
            assert fold(source[low - 5 : high - 5]) == folded.text[start:end]
            assert (folded.position(low), folded.position(high)) == (start, end)


@pytest.mark.parametrize(("words", "count"), [("250", 0), ("1,250", 0), ("99", 0), ("1,250.99", 1), ("7", 1)])
def test_a_part_of_a_number_is_no_span(words, count):
    assert len(list(Folded("Pay 1,250.99 by day 7.").places(words))) == count


def test_cells_end_at_tabs_bars_and_wide_gaps():
    folded = Folded("Copy paper  10\t4.50\n\n| Toner | 2 |\n")
    assert [folded.text[start:end] for start, end in folded.cells] == ["Copy paper", "10", "4.50", "Toner", "2"]

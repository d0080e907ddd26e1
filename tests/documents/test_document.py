import pickle
import random

import pytest

from structgen import Box, Document
from structgen.documents.document import Word, joined, single_page
from structgen.errors import OptionError


def page(*lines, confidence=1.0):
    """Each character is 10 wide, and each line 20 high."""
    pieces = []
    for row, line in enumerate(lines):
        left = 0
        for word in line.split(" "):
            pieces += [Word(word, (left, 20 * row, left + 10 * len(word), 20 * row + 15), confidence), " "]
            left += 10 * len(word) + 10
        pieces[-1] = "\n"
    return single_page(pieces[:-1], 600, 800)


DOCUMENT = joined(["From: Ada", page("Total 12.50 EUR", "Thank you"), page(), page("Page three", confidence=0.5)])


def span(words):
    return DOCUMENT.text.index(words), DOCUMENT.text.index(words) + len(words)


@pytest.mark.parametrize(
    ("words", "boxes"),
    [
        ("12.50", [Box(1, 60, 0, 110, 15)]),
        ("2.5", [Box(1, 60, 0, 110, 15)]),
        ("12.50 EUR\nThank", [Box(1, 60, 0, 150, 15), Box(1, 0, 20, 50, 35)]),
        ("you\n\nPage", [Box(1, 60, 20, 90, 35), Box(3, 0, 0, 40, 15)]),
        ("Ada", []),
        ("\n", []),
    ],
)
def test_a_span_has_a_box_for_each_line_around_its_words(words, boxes):
    assert DOCUMENT.locate(*span(words)) == boxes


def test_pages_are_numbered_through_and_know_their_text():
    assert [(it.number, DOCUMENT.text[it.start : it.end]) for it in DOCUMENT.pages] == [
        (1, "Total 12.50 EUR\nThank you"),
        (2, ""),
        (3, "Page three"),
    ]


def test_the_doubts_about_words_multiply():
    assert [DOCUMENT.confidence(*span(words)) for words in ("Ada", "Total", "Page", "Page three")] == [1, 1, 0.5, 0.25]


def test_every_word_of_random_parts_is_found_on_its_page():
    rng = random.Random(0)
    for _ in range(200):
        parts = [rng.choice(["", f"t{n}", page(), page(f"a{n} 😀{n}", f"b{n}")]) for n in range(rng.randint(0, 6))]
        document = joined([joined(parts[:2]), *parts[2:]])
        for number, part in enumerate((part for part in parts if isinstance(part, Document)), 1):
            for word in part.text.split():
                at, here = document.text.index(word), part.text.index(word)
                [box], [own] = document.locate(at, at + len(word)), part.locate(here, here + len(word))
                assert (box.page, box.left, box.top) == (number, own.left, own.top)


def test_a_document_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(DOCUMENT)).locate(0, 99) == DOCUMENT.locate(0, 99) != []


@pytest.mark.parametrize("bounds", [(-1, 3), (3, 2), ("a", 1), (0, None)])
def test_what_is_no_span_is_refused(bounds):
    with pytest.raises(OptionError, match="must be an integer"):
        DOCUMENT.locate(*bounds)

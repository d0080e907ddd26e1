import random
from itertools import pairwise

import pytest

from structgen.extraction.chunks import split
from structgen.extraction.words import boundaries


def size(text):
    return len(text.encode())


@pytest.mark.parametrize("text", ["", "short", "x" * 40])
def test_a_text_that_fits_is_one_chunk(text):
    assert list(split(text, 40, size)) == [(0, len(text))]


@pytest.mark.parametrize("seed", range(40))
def test_chunks_fit_overlap_and_cover_the_text(seed):
    rng = random.Random(seed)
    pieces = rng.sample(["word ", "a. ", "\n", "\n\n", "北京", "x" * 70, "é,", " " * 50, "👩‍🔬"], rng.randint(1, 5))
    text, most = "".join(rng.choices(pieces, k=150)), rng.randint(24, 120)
    chunks = list(split(text, most, size))
    assert (chunks[0][0], chunks[-1][1]) == (0, len(text))
    assert all(size(text[start:end]) <= most for start, end in chunks)
    assert all(start < later < end < last for (start, end), (later, last) in pairwise(chunks))


@pytest.mark.parametrize("text", ["some words here " * 40, "ab-cd," * 100, "北京cafe\u0301" * 100])
def test_chunks_end_between_words(text):
    assert {offset for chunk in split(text, 120, size) for offset in chunk} <= boundaries(text)


def test_a_paragraphs_end_is_the_best_cut():
    text = "w " * 42 + "\n\n" + "Next one. " * 20
    assert next(split(text, 100, size)) == (0, 86)


def test_every_short_phrase_lies_whole_in_some_chunk():
    text = "".join(random.Random(0).choices(["word ", "end. ", "\n"], k=600))
    chunks = list(split(text, 200, size))
    assert all(any(start <= at and at + 29 <= end for start, end in chunks) for at in range(len(text) - 29))

"""Tells the names in a long document from the roles and the ordinary words that it writes with capitals too."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

import regex

from structgen.extraction.forms import Field
from structgen.extraction.passage import Passage
from structgen.extraction.values import Span

_LONG = 4000  # characters. A text this long is edited prose, where a name has its capitals.
_FEWEST_USES = 3
_CONTEXT = 50  # characters
_TERMS = {"short", "alias", "abbreviation", "role", "roles", "term", "terms", "defined"}
_LABELS = {*_TERMS, "file", "user", "domain", "host", "field", "column", "function", "variable", "package", "drug"}
_UNCASED = regex.compile(r"\p{Lo}{2}")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_QUOTED = regex.compile(r"[“\"](\p{Lu}[^”\"“]{1,40}?)[,.]?[”\"](?=[^()]{0,120}\)|\s+(?:means|shall))")
_CAPITALISED = regex.compile(r"(?<!\w)\p{Lu}\w*(?: \p{Lu}\w*)*")
_SENTENCE_START = regex.compile(r"(?<=^|\w\w[.!?:][”\")]? |\) |\d\.? )")
_ARTICLE = regex.compile(r"(?i)^(?:the|a|an|each|any|such|this) ")


class Glossary:
    """`terms` are what the document defines, as in `Acme Ltd (the "Seller")`, and goes on to use."""

    def __init__(self, text: str) -> None:
        self.is_edited = len(text) > _LONG
        quoted = {" ".join(found[1].split()) for found in _QUOTED.finditer(text)}
        words = _WORD.findall(text)
        self._ordinary = {word for word in words if word.islower()}
        counts = Counter(words)
        self.terms = {
            term
            for term in quoted
            if self.is_edited and all(counts[word] >= _FEWEST_USES for word in _WORD.findall(term))
        }

    def is_term(self, words: str) -> bool:
        bare = _ARTICLE.sub("", words) if self.terms else ""
        return any(it in self.terms for it in (bare, bare.removesuffix("s"), bare.title()))

    def is_name(self, words: str) -> bool:
        """Whether it begins and ends with capitals, and has a word that the document never writes without."""
        found = _WORD.findall(words)
        if not found or len(words) < 2 or found[0].islower() or found[-1].islower():
            return False
        return any(word.lower() not in self._ordinary for word in found) or len(found) > 2

    def excerpts(self, text: str) -> list[Span]:
        """The stretches of a folded text that hold names, each with some words on either side."""
        found: list[Span] = []
        for run in _CAPITALISED.finditer(text):
            may_be_any_word = " " not in run[0] and (len(run[0]) == 1 or _SENTENCE_START.match(text, run.start()))
            if not may_be_any_word and self.is_name(run[0]) and not self.is_term(run[0]):
                start = text.rfind(" ", 0, max(0, run.start() - _CONTEXT)) + 1
                end = at if (at := text.find(" ", run.end() + _CONTEXT)) >= 0 else len(text)
                found.append((found.pop()[0] if found and found[-1][1] >= start else start, end))
        return found


def wants_name(passage: Passage, field: Field) -> bool:
    """Whether only a name will do for `field`, and the passage shows its names by their capitals."""
    if not field.words & {"name", "names"} or field.words & _LABELS or not glossary_of(passage.document).is_edited:
        return False
    return field.is_string and not _UNCASED.search(passage.text) and passage.text.lower() != passage.text


def wants_term(field: Field) -> bool:
    return bool(field.words & _TERMS)


@lru_cache(maxsize=4)
def glossary_of(text: str) -> Glossary:
    return Glossary(text)

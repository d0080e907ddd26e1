"""Postal addresses that run over several lines. A small model points into one, but rarely copies all of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import regex

from structgen.candidates import Kind
from structgen.extraction.forms import Field
from structgen.extraction.passage import Passage
from structgen.extraction.questions.inquiry import Inquiry, Proposal, quoted
from structgen.extraction.values import Span, overlap
from structgen.extraction.words import name_words
from structgen.requests import Steps

_IN_BLOCK = 2.5
_MOST_LINES = 5  # above the postcode
_LONGEST_LINE = 90
_RELUCTANCE = 5.0  # to copy the region or the country after the town, as a log-probability
_OTHER_ADDRESSES = {"email", "mail", "web", "website", "url", "ip", "mac", "wallet", "street", "line", "city"}
_OTHER_VALUES: tuple[Kind, ...] = ("phone", "email", "url", "date")
_POSTCODE = regex.compile(r"(?<![\w/#-])(?:\d{4,6}|\d{2,3}-\d{3,4}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z][A-Z\d])(?![\w/]|-\D)")
_LABEL = regex.compile(r"[\p{L} .-]{4,}: ?")
_NO_ADDRESS = regex.compile(r"\d{7}|\d{5}-?\p{L}\b|\d[.,]\d\d\b(?![,/])|^\(.*\)$|^\P{L}*$|\p{L}{3} ?:")
_PLACE = regex.compile(r"\p{L}[\p{L}.,]*(?: [\p{L}.,]+){0,3}")


class Block(NamedTuple):
    """An address in the folded text. It may go on to `tail`, the end of a line that could name a region."""

    span: Span
    tail: int


def is_address(field: Field) -> bool:
    words = set(name_words(field.key))
    return "address" in words and not words & _OTHER_ADDRESSES


def blocks(passage: Passage) -> list[Block]:
    """Each runs from a line with a house number down to one with a postcode, and on while the lines end in commas."""
    lines = [_address_part(passage, line) for line in passage.lines]
    texts = [passage.text[slice(*line)] if line else "" for line in lines]
    found: list[Block] = []
    for index in reversed([index for index, text in enumerate(texts) if _POSTCODE.search(text)]):
        top = last = index
        for above in range(index - 1, max(-1, index - 1 - _MOST_LINES), -1):
            is_labelled = lines[above + 1] != passage.lines[above + 1]
            if is_labelled or not texts[above] or regex.search(r"\d{5}", texts[above]):
                break
            top = above if regex.search(r"\d", texts[above]) or (texts[above].endswith(",") and top == index) else top
        while texts[last].endswith(",") and texts[last + 1 : last + 2] not in ([], [""]):
            last += 1
        following = lines[last + 1] if texts[last + 1 :] and _PLACE.fullmatch(texts[last + 1]) else None
        first, final = lines[top], lines[last]
        if first and final and (top < last or "," in texts[top]) and not (found and final[1] > found[-1].span[0]):
            found.append(Block((first[0], final[1]), (following or final)[1]))
    return found[::-1]


def in_block(found: list[Block], at: int) -> float:
    return _IN_BLOCK * any(start <= at < end for (start, end), _ in found)


def widened(inquiry: Inquiry, found: list[Block], head: str, options: list[Proposal]) -> Steps[list[Proposal]]:
    """`options`, with all that touch a block made into that block."""
    whole, text = [], inquiry.passage.text
    for (start, end), tail in found:
        if odds := [option.odds for option in options if overlap(inquiry.folded(option), (start, end))]:
            if tail > end:
                before = head + quoted(text[start:end].rstrip("."))[:-1]
                *go_on, stop = yield from inquiry.asker.likelihoods(
                    before, [f"{it}{text[end:tail]}" for it in ("", ",")] + ['",']
                )
                end = tail if max(go_on) > stop - _RELUCTANCE else end
            words = text[start:end].rstrip(",")
            span = inquiry.passage.unfold((start, start + len(words)))
            whole.append(Proposal(quoted(words), float(np.logaddexp.reduce(odds)), span, words))
    rest = [it for it in options if not any(overlap(inquiry.folded(it), block.span) for block in found)]
    return sorted([*whole, *rest], key=lambda option: -option.odds)


def _address_part(passage: Passage, line: Span) -> Span | None:
    """The line without its label, unless it plainly holds something else."""
    label = _LABEL.match(passage.text, *line)
    part = label.end() if label else line[0], line[1]
    is_taken = any(overlap(span, part) for kind in _OTHER_VALUES for span, _ in passage.readings(kind))
    is_plain = 0 < part[1] - part[0] <= _LONGEST_LINE and not _NO_ADDRESS.search(passage.text[slice(*part)])
    return part if is_plain and not is_taken else None

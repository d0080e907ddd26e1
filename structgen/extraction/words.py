"""Where a span may begin and end, and the automaton of all the spans of a text."""

from __future__ import annotations

from itertools import accumulate
from json.encoder import encode_basestring

import regex

from structgen.constraints.ir import Automaton, Literal

# Any character of these may be a word. Korean has spaces, but joins its particles to the word before.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Tibetan}\p{Yi}\p{Line_Break=Complex_Context}ー]"
# A word of a script that has spaces, or else one character with its accents. A number keeps its separators.
_UNIT = regex.compile(rf"(?V1)(?:(?=[\w--{_UNSPACED}])\X|(?<=\d)[.,'’](?=\d))+|\X")
_NAME_WORD = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|[\p{Lo}\p{Lm}\p{M}]+|\d+")
_STEM = 5  # characters
FUNCTION_WORDS = frozenset(
    [
        "a",
        "an",
        "and",
        "are",
        "as",
        "at",
        "be",
        "by",
        "for",
        "from",
        "he",
        "in",
        "is",
        "it",
        "its",
        "of",
        "on",
        "or",
        "s",
        "she",
        "that",
        "the",
        "they",
        "to",
        "was",
        "were",
        "what",
        "when",
        "which",
        "who",
        "whose",
        "with",
    ]
)


def units(text: str) -> list[str]:
    """`text`, cut at every word boundary."""
    return _UNIT.findall(text)


def name_words(name: str) -> list[str]:
    """The words of a name such as `dueDate` or `due_date`, or of a sentence, in small letters."""
    return [word.casefold() for word in _NAME_WORD.findall(name)]


def stem_list(text: str) -> list[str]:
    """The beginnings of the words that carry meaning, so that `governs` meets `governed` and `laws` meets `law`."""
    words = (word for word in name_words(text) if word not in FUNCTION_WORDS and not word.isdigit())
    return [word.removesuffix("s")[:_STEM] for word in words]


def stems(text: str) -> set[str]:
    return set(stem_list(text))


def boundaries(text: str) -> set[int]:
    return set(accumulate(map(len, units(text)), initial=0))


def span_automaton(text: str) -> Automaton:
    """The runs of units in `text` that neither begin nor end with white space, escaped as in a JSON string.

    It is the suffix automaton of the units, so it has under two states and three edges for each.
    """
    edges: list[dict[str, int]] = [{}]
    links, lengths, last = [-1], [0], 0
    accepting = set()

    def add_state(unit: str, length: int, link: int, onward: dict[str, int]) -> int:
        # Every run that leads to a state ends with the same unit.
        if not unit.isspace():
            accepting.add(len(edges))
        edges.append(onward)
        links.append(link)
        lengths.append(length)
        return len(edges) - 1

    for unit in (cut := units(text)):
        state, last = last, add_state(unit, lengths[last] + 1, 0, {})
        while state >= 0 and unit not in edges[state]:
            edges[state][unit] = last
            state = links[state]
        if state < 0:
            continue
        target = links[last] = edges[state][unit]
        if lengths[target] > lengths[state] + 1:
            clone = add_state(unit, lengths[state] + 1, links[target], dict(edges[target]))
            links[target] = links[last] = clone
            while state >= 0 and edges[state].get(unit) == target:
                edges[state][unit] = clone
                state = links[state]

    edges[0] = {unit: target for unit, target in edges[0].items() if not unit.isspace()}
    labels = {unit: Literal(encode_basestring(unit)[1:-1]) for unit in set(cut)}
    rows = tuple(tuple((labels[unit], target) for unit, target in row.items()) for row in edges)
    return Automaton(rows, frozenset(accepting))

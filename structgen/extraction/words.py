"""Where a span may begin and end, and the automaton of all the spans of a text."""

from __future__ import annotations

from itertools import accumulate
from json.encoder import encode_basestring

import regex

from structgen.constraints.ir import Automaton, Literal

# Any character of these may be a word. Korean has spaces, but joins its particles to the word before.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Tibetan}\p{Yi}\p{Line_Break=Complex_Context}ー]"
# A word of a script that has spaces, or else one character with its accents.
_UNIT = regex.compile(rf"(?V1)(?:(?=[\w--{_UNSPACED}])\X)+|\X")


def units(text: str) -> list[str]:
    """`text`, cut at every word boundary."""
    return _UNIT.findall(text)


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

"""An evaluation as plain text, for a terminal."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from structgen.evaluation.results import Mistake, Scorecard
from structgen.evaluation.tables import Rows, comparison_table, facts, field_table, spelled

MISTAKES_SHOWN = 5
_WIDTH = 100
_MARGIN = 30
_LONGEST_VALUE = 120


def summary(documents: int, cards: Sequence[Scorecard], mistakes: int = MISTAKES_SHOWN) -> str:
    """The last column's `mistakes` are shown, and the comparison ends it."""
    blocks = [[f"{documents:,} document{'s' * (documents != 1)}. Scores are in percent, with 95% intervals."]]
    for card in cards:
        blocks += [[f"== {card.name}", *_aligned(field_table(card))], list(_facts(card))]
    if shown := cards[-1].mistakes[:mistakes]:
        heading = (
            f"== Mistakes of {cards[-1].name}: {len(shown):,} of {len(cards[-1].mistakes):,}, most confident first"
        )
        blocks.append([heading, *(line for mistake in shown for line in _mistake(mistake))])
    if len(cards) > 1:
        heading = f"== Side by side. A gain is over {cards[0].name}, and has a * if its interval leaves out 0"
        blocks.append([heading, *_aligned(comparison_table(cards))])
    return "\n\n".join("\n".join(map(_printable, block)) for block in blocks)


def _aligned(rows: Rows) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return ["  ".join(row).rstrip() for row in padded]


def _facts(card: Scorecard) -> Iterator[str]:
    for name, fact in facts(card):
        yield from textwrap.wrap(fact, _WIDTH, initial_indent=f"{name:13}", subsequent_indent=" " * 13)


def _mistake(mistake: Mistake) -> Iterator[str]:
    confidence = "" if mistake.confidence is None else f" at {mistake.confidence:.2f}"
    value, label = (_short(spelled(it)) for it in (mistake.value, mistake.label))
    yield f"{mistake.document}: {mistake.field} is {value}{confidence}, and the label is {label}"
    if mistake.error is not None:
        yield f"  error: {_short(mistake.error)}"
    for name, it in (("value", mistake.passage), ("label", mistake.label_passage)):
        if it:
            words = f"{it.before[-_MARGIN:]}[{_short(it.words)}]{it.after[:_MARGIN]}"
            yield f"  {name}: " + re.sub(r"\s+", " ", words).strip()


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def _printable(line: str) -> str:
    """A document must not be able to send commands to the terminal."""
    return "".join(char if char.isprintable() else " " for char in line)

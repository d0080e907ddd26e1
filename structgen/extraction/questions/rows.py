"""Lists of records. Each item is found by one of its fields, and takes the others from its own stretch of the text."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np
import regex

from structgen.extraction.forms import Field, Grounded, Keys
from structgen.extraction.questions.amounts import is_product, is_sum
from structgen.extraction.questions.cues import is_code, naming
from structgen.extraction.questions.inquiry import Inquiry, Proposal, member, quoted
from structgen.extraction.questions.lists import walk
from structgen.extraction.questions.scalars import options
from structgen.extraction.questions.tables import Table, TextRow, tables
from structgen.extraction.values import Span
from structgen.extraction.words import name_words
from structgen.requests import Steps

_IN_TABLE = 3.0  # the bonus of a value for standing in a table, where the items have numbers
_SAMPLED_ROWS = 2
_PRODUCT = 4.0
_WORDS = 5.0
_INSIDE_CELL = -2.0
_AMONG_WORDS = -2.0
_COLUMN_ODDS = 6.0
_LEAST_VOTE = math.log(0.08)
_PLAIN_NUMBER = regex.compile(r"(?:\p{L}{1,3} |\p{L}{0,2}\p{Sc} ?)?[-(]?\d[\d.,' ]*\D{0,8}")
_SENTENCE_END = regex.compile(r"(?<=[\p{Ll}\d)]{2}[.!?;]) |(?<=[。！？])")


class Item(NamedTuple):
    """An item's `stretch` of the folded text, and the options for those of its fields that are known already."""

    stretch: Span
    known: dict[Keys, list[Proposal]]


def find_items(inquiry: Inquiry, item: Field, head: str, stretch: Span) -> Steps[list[Item]]:
    """`head` leads up to the list."""
    grounded = [(keys, field) for keys, field in item.members() if isinstance(field.form, Grounded)]
    numeric = {keys: field for keys, field in grounded if field.kinds == {"number"}}
    keys, anchor = next(((keys, field) for keys, field in grounded if None in field.kinds), grounded[0])
    numeric.pop(keys, None)
    opening = f"{head}[{member(keys)}"
    if table := (yield from _best_table(inquiry, anchor, opening, stretch, has_numbers=bool(numeric))):
        return (yield from _read_table(inquiry, table, (keys, anchor), numeric, head))
    found = yield from walk(inquiry, anchor, head, [stretch], (member(keys), "}" * len(keys)))
    stretches = _stretches(inquiry, [inquiry.folded(option) for option in found], stretch)
    return [Item(own, {keys: [option]}) for own, option in zip(stretches, found, strict=True)]


def _best_table(inquiry: Inquiry, anchor: Field, head: str, within: Span, *, has_numbers: bool) -> Steps[Table | None]:
    """The table in which the model looks for the first item, unless it would rather look elsewhere."""
    found = [
        it for it in tables(inquiry.passage) if within[0] <= it.rows[0].span[0] and it.rows[-1].span[1] <= within[1]
    ]
    if not found:
        return None

    # Of a bill's tables, that of its items multiplies a quantity by a price. That of its taxes does not.
    is_priced = [_product_column(inquiry, table) is not None for table in found]

    def holder(at: int) -> int:
        return next((index for index, it in enumerate(found) for row in it.rows if row.span[0] <= at < row.span[1]), -1)

    def bonus(at: int) -> float:
        return 0.0 if (index := holder(at)) < 0 else _IN_TABLE * (1 + has_numbers * (1 + is_priced[index]))

    weights: dict[int, float] = defaultdict(float)
    for option in (yield from options(inquiry, replace(anchor, is_nullable=True), head, [within], bonus)):
        weights[holder(inquiry.folded(option)[0])] += math.exp(option.odds)
    best = max(weights, key=weights.__getitem__, default=-1)
    return found[best] if best >= 0 and weights[best] > 1 else None


def _read_table(
    inquiry: Inquiry, table: Table, anchor: tuple[Keys, Field], numeric: dict[Keys, Field], head: str
) -> Steps[list[Item]]:
    """The model is asked for the numbers of the first rows only. Their answers settle the columns for all."""
    items, votes = [], {keys: defaultdict[int, float](float) for keys in numeric}
    before, product = f"{head}[", _product_column(inquiry, table)
    # A column of amounts that no field asks for is of no use to the others.
    is_spare = product is not None and not any(map(_is_amount, numeric.values()))
    worded = _worded_columns(inquiry, table, len(numeric) + is_spare)
    for index, row in enumerate(_without_total(inquiry, table.rows)):
        words = (row.span[0], row.cells[-1 - row.numbers][1]) if None in anchor[1].kinds else row.span
        field = replace(anchor[1], is_nullable=False, is_required=True)
        ranked = yield from options(
            inquiry, field, before + member(anchor[0]), [words], partial(_wordiness, inquiry, table, row, field)
        )
        if not ranked:
            continue
        lift = max(0.0, _IN_TABLE - ranked[0].odds)  # That the row is an item is settled. Its words are in doubt.
        items.append((row, {anchor[0]: [replace(option, odds=option.odds + lift) for option in ranked]}))
        known = [(anchor[0][-1], quoted(ranked[0].words))]
        cells = [cell for cell in row.cells if row.column(cell[0]) not in worded] if worded else [row.span]
        for keys, field in numeric.items() if index < _SAMPLED_ROWS else ():
            ranked = yield from options(inquiry, field, before + member(keys, known), cells)
            total = np.logaddexp.reduce([option.odds for option in ranked], initial=0.0)
            for option in ranked:
                votes[keys][row.column(inquiry.folded(option)[0])] += math.exp(option.odds - total) / _SAMPLED_ROWS
        if not index:
            before += f"{member(anchor[0])}{known[0][1]}{'}' * len(anchor[0])}, "
    columns = _columns(table, numeric, votes, product, worded)
    for row, found in items:
        found |= {keys: _cell_options(inquiry, row, numeric[keys], odds) for keys, odds in columns.items()}
    return [Item(row.span, found) for row, found in items]


def _wordiness(inquiry: Inquiry, table: Table, row: TextRow, field: Field, at: int) -> float:
    """Position numbers and article codes come first in a row, and a small model takes what comes first."""
    cell = row.cells[-1 - row.column(at)]
    letters = [
        sum(map(len, regex.findall(r"(?<![\w(])\p{L}+(?!\w)", inquiry.passage.text[slice(*it)])))
        for it in (cell, *row.cells)
    ]
    share = letters[0] / max(1, *letters)
    words = 0.0 if is_code(field) else _WORDS * (min(1.0, 3 * share) - 1)
    return naming(field, _heading(table, row.column(at))) + words + _INSIDE_CELL * (at > cell[0])


def _worded_columns(inquiry: Inquiry, table: Table, wanted: int) -> set[int]:
    """The columns of names and codes, as in `Pot 20 cm`, if the others are enough for the `wanted` numbers."""
    plain, text = Counter[int](), inquiry.passage.text
    for row in table.rows:
        plain.update(row.column(start) for start, end in row.cells if _PLAIN_NUMBER.fullmatch(text[start:end]))
    columns = range(max(len(row.cells) for row in table.rows))
    worded = {column for column in columns if 2 * plain[column] < len(table.rows)}
    return worded if len(columns) - len(worded) >= wanted else set()


def _is_amount(field: Field) -> bool:
    return is_sum(field) or "amount" in name_words(field.key)


def _product_column(inquiry: Inquiry, table: Table) -> int | None:
    """The column that is two others multiplied, as a line's amount is, in most rows."""
    readings, found = inquiry.passage.readings("number"), Counter[int]()
    for row in table.rows:
        own = {span: it.value for span, it in readings[::-1] if row.span[0] <= span[0] < row.span[1]}
        numbers = [(row.column(span[0]), value) for span, value in sorted(own.items()) if isinstance(value, Decimal)]
        values = [value for _, value in numbers]
        found.update([column for index, (column, _) in enumerate(numbers) if is_product(values, index)][-1:])
    return next((column for column, count in found.most_common(1) if 2 * count >= len(table.rows)), None)


def _heading(table: Table, column: int) -> str:
    return table.header[column] if column < len(table.header) else ""


def _columns(
    table: Table,
    fields: dict[Keys, Field],
    votes: dict[Keys, defaultdict[int, float]],
    product: int | None,
    worded: set[int],
) -> dict[Keys, list[float]]:
    """The odds of each column for each field. The fields with the clearest votes take theirs first."""
    width = max(len(row.cells) for row in table.rows)
    scores = {
        keys: [math.log(votes[keys][column] + 0.02) + naming(field, _heading(table, column)) for column in range(width)]
        for keys, field in fields.items()
    }
    for keys, field in fields.items():
        for column in worded:
            scores[keys][column] += _AMONG_WORDS
        if product is not None:
            scores[keys][product] += _PRODUCT * _is_amount(field)
    taken: set[int] = set()
    odds = {}
    for keys in sorted(scores, key=lambda keys: -max(scores[keys])):
        free = [-math.inf if column in taken else score for column, score in enumerate(scores[keys])]
        # A field that may be null needs some sign that the table has a column for it at all.
        best = min(_COLUMN_ODDS, 3 * (max(free) - _LEAST_VOTE)) if fields[keys].may_lack else _COLUMN_ODDS
        odds[keys] = [best + score - max(free) if score > -math.inf else score for score in free]
        taken |= {int(np.argmax(free))} if best > 0 else set()
    return odds


def _cell_options(inquiry: Inquiry, row: TextRow, field: Field, odds: list[float]) -> list[Proposal]:
    passage, (start, end) = inquiry.passage, row.span
    offers = [it for it in inquiry.offers(field, "number") if start <= it.span[0] < end]
    found = [
        Proposal(
            text, odds[row.column(span[0])] + math.log(weight), passage.unfold(span), passage.text[slice(*span)], weight
        )
        for span, text, weight in offers
    ]
    return sorted((option for option in found if option.odds > -math.inf), key=lambda option: -option.odds)


def _without_total(inquiry: Inquiry, rows: list[TextRow]) -> list[TextRow]:
    """The rows before one that only adds up their last column."""
    numbers = inquiry.passage.readings("number")
    total = Decimal(0)
    for index, row in enumerate(rows):
        value = next((it.value for span, it in numbers if row.cells[-1][0] <= span[0] < row.span[1]), None)
        if isinstance(value, Decimal) and row.numbers:
            is_apart = row.numbers < rows[0].numbers + (index == len(rows) - 1)
            if index > 1 and value == total and is_apart and _product_column(inquiry, Table([], [row])) is None:
                return rows[:index]
            total += value
    return rows


def _stretches(inquiry: Inquiry, anchors: Sequence[Span], within: Span) -> list[Span]:
    """From the start of an item's line or sentence to that of the next item. Items that share one split it."""
    passage = inquiry.passage
    ends = [found.end() for found in _SENTENCE_END.finditer(passage.text)]
    cuts = sorted({within[0], *(start for start, _ in passage.lines), *ends})
    starts = [max(cut for cut in cuts if cut <= start) for start, _ in anchors]
    found = []
    for index, (own, start) in enumerate(zip(anchors, starts, strict=True)):
        low = max(start, anchors[index - 1][1]) if index else start
        high = within[1]
        if index + 1 < len(anchors):
            high = starts[index + 1] if starts[index + 1] >= own[1] else anchors[index + 1][0]
        elif index:  # The last item has as many lines or sentences as the one before.
            later = [cut for cut in cuts if cut >= own[1]]
            count = max(1, sum(starts[index - 1] < cut <= start for cut in cuts))
            high = min(later[count - 1], high) if count <= len(later) else high
        found.append((low, high))
    return found

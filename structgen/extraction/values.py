"""A JSON value whose leaves know their confidence and their place in the source."""

from __future__ import annotations

import bisect
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TypeAlias

from structgen._internal import json_spans
from structgen.constraints.schema.scopes import escape
from structgen.errors import InvalidOutputError
from structgen.requests import Result
from structgen.requests.result import TokenLogprob

Span: TypeAlias = tuple[int, int]

_DEEPEST = 100  # Trees are walked by recursion.


@dataclass
class Leaf:
    """A scalar or an empty container, as the JSON that the model wrote, so that no number is rounded.

    One that `is_borrowed` has no place of its own: it repeats an item, or comes from another passage only to make this
    passage's value valid. `others` are the next best values for its field. If its words can be read in several ways,
    its confidence is at `most` that of this reading.
    """

    json: str
    confidence: float
    span: Span | None = None
    is_borrowed: bool = False
    others: list[Leaf] = field(default_factory=list, compare=False, repr=False)
    most: float = field(default=1.0, compare=False)

    @property
    def is_absent(self) -> bool:
        return self.json in ("null", "[]", "{}", '""')


Tree: TypeAlias = Leaf | dict[str, "Tree"] | list["Tree"]


@dataclass
class RecordDraft:
    """What the model found, by the keys of each field, before that is weighed and put together into a record.

    `missed` has the items that each list nearly took. A record that was written as a whole is one field, with no keys.
    A document that `is_long` was read in several passages.
    """

    values: dict[tuple[str, ...], Tree]
    missed: dict[tuple[str, ...], list[Leaf]] = field(default_factory=dict)
    is_other_kind: bool = False
    is_long: bool = False


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def leaves(tree: Tree, pointer: str = "") -> Iterator[tuple[str, Leaf]]:
    if isinstance(tree, Leaf):
        yield pointer, tree
    else:
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(child, f"{pointer}/{escape(key)}")


def dumps(tree: Tree) -> str:
    if isinstance(tree, dict):
        members = [f"{json.dumps(key, ensure_ascii=False)}: {dumps(child)}" for key, child in tree.items()]
        return f"{{{', '.join(members)}}}"
    return tree.json if isinstance(tree, Leaf) else f"[{', '.join(map(dumps, tree))}]"


def unsure(text: str) -> Tree:
    """A JSON text as a value that has no confidence."""
    return _tree(text.encode(), lambda _: 0.0)


def scored(result: Result[Any], is_copy: Callable[[str], bool], part: Span | None = None) -> Tree:
    """The value of a result that has logprobs, or of a `part` of its text.

    A leaf's confidence is the probability of its key and its tokens. The words of a copy are measured without the
    masks, which would hide that the model wanted others.
    """
    low, high = part or (0, len(result.text))
    data, tokens = result.text[low:high].encode(), result.logprobs or ()
    # The tokens spell the end of the text, since a prefill has none here.
    skipped = sum(len(token.piece) for token in tokens) - len(result.text[low:].encode()) if part else 0
    starts = list(accumulate((len(token.piece) for token in tokens), initial=-skipped))
    logprobs = [token.logprob for token in tokens]
    if result.finish_reason == "length":
        # What closed the output was forced, but by a limit and not because nothing else could be right.
        chosen = max((index + 1 for index, token in enumerate(tokens) if not token.forced), default=0)
        logprobs[chosen:] = [-math.inf] * (len(tokens) - chosen)

    def confidence(span: json_spans.JsonSpan) -> float:
        # It is the token after a number that says that it has no more digits.
        end = span.end or len(data)
        first = max(0, bisect.bisect_right(starts, (span.key or span).start) - 1)
        last = bisect.bisect_left(starts, end + span.is_number, hi=len(tokens))
        words = range(span.start + 1, end - 1) if is_copy(data[span.start : end].decode()) else range(0)
        terms = (min(logprobs[at], _unmasked(tokens[at]) if starts[at] in words else 0) for at in range(first, last))
        return math.exp(sum(terms))

    return _tree(data, confidence)


def _tree(data: bytes, confidence: Callable[[json_spans.JsonSpan], float]) -> Tree:
    def tree(span: json_spans.JsonSpan) -> Tree:
        if len(span.path) > _DEEPEST:
            raise InvalidOutputError(f"the value is nested more than {_DEEPEST} deep", data.decode())
        if span.opener == b"[" and span.children:
            return [tree(child) for child in span.children.values()]
        if span.children:
            return {str(key): tree(child) for key, child in span.children.items()}
        return Leaf(data[span.start : span.end or len(data)].decode(), confidence(span))

    root = json_spans.scan(data)
    assert root
    return tree(root)


def _unmasked(token: TokenLogprob) -> float:
    """A token's log-probability among all tokens, or an upper bound on it unless it was the model's favourite."""
    if (best := token.unmasked) is None:
        return 0.0
    if best.token == token.token:
        return best.logprob
    return min(best.logprob, math.log(rest) if (rest := -math.expm1(best.logprob)) > 0 else -math.inf)

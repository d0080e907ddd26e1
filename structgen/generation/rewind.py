"""When validation refuses a value, takes a writer back to where it can write that value differently."""

from __future__ import annotations

import bisect
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import TypeAlias, TypeVar

from structgen.errors import InvalidOutputError, RefusedOutputError
from structgen.generation.result import Attempt
from structgen.generation.spans import Span, scan
from structgen.generation.validators import may_refuse
from structgen.generation.writer import Step, Writer
from structgen.grammar import Grammar

T = TypeVar("T")

# A move sets the writer on a new way, or returns False if it has none to offer.
Move: TypeAlias = Callable[[], bool]

_FIELDS = 4  # A request may use up the rewinds of this many fields.
_FORKS_PER_VALUE = 16
_NEW_ITEMS = 2  # A model that repeats itself more often than this in one set has nothing to add to it.


@dataclass
class Fork:
    """A point where a token was sampled. `refused` holds what followed it, as far as the end of the refused value."""

    steps: list[Step]
    lead: int  # How many bytes of punctuation stand before the value's own.
    tried: set[int] = field(default_factory=set)
    refused: set[bytes] = field(default_factory=set)

    def respells(self, piece: bytes) -> bool:
        """Whether a token sets out to write a refused text again, cut or spaced in another way."""
        piece = piece.lstrip()
        return not piece or any(
            piece.startswith(text) or (text.startswith(piece) and len(piece) > self.lead) for text in self.refused
        )


class Draft:
    """A writer's steps as they were when validation refused them."""

    def __init__(self, writer: Writer) -> None:
        self.steps = writer.steps.copy()
        self.data = b"".join(step.piece for step in self.steps)
        self.starts = list(accumulate((len(step.piece) for step in self.steps), initial=0))
        self.root = scan(self.data)
        if self.root and not self.root.is_container:
            self.root.end = self.root.end or len(self.data)

    def text(self, span: Span) -> bytes:
        return self.data[span.start : span.end]

    def step_at(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def repeated_item(self, array: Span) -> Span | None:
        seen = set()
        for item in array.children.values() if array.opener == b"[" else ():
            if item.end:
                # Integers are read as floats, since 1 and 1.0 are one JSON value.
                if (value := json.dumps(json.loads(self.text(item), parse_int=float), sort_keys=True)) in seen:
                    return item
                seen.add(value)
        return None


class Rewinder:
    """Searches for a valid value, `limit` times for each field. No move depends on chance, so greedy decoding works."""

    def __init__(self, grammar: Grammar, limit: int) -> None:
        self.attempts: list[Attempt] = []
        self.is_likely = limit > 0 and may_refuse(grammar)
        self._grammar = grammar
        self._limit = limit
        self._watches_sets = self.is_likely and any("uniqueItems" in str(entry) for entry in grammar.unenforced)
        self._tries: Counter[tuple[str | int, ...]] = Counter()
        self._repeats: Counter[tuple[str | int, ...]] = Counter()
        self._lengths: set[tuple[tuple[str | int, ...], int]] = set()
        self._forks: dict[bytes, dict[tuple[int, ...], Fork]] = {}

    def early_refusal(self, writer: Writer) -> InvalidOutputError | None:
        """Catches a repeat in a set as soon as it is written: a model that loops would go on to the token limit."""
        if not self._watches_sets or b"," not in writer.steps[-1].piece:
            return None
        draft = Draft(writer)
        for array in draft.root.walk() if draft.root else ():
            if not array.end and draft.repeated_item(array):
                try:
                    self._grammar.parse((draft.data + writer.tools.tokenizer.decode(writer.closing)).decode())
                except InvalidOutputError as error:
                    if error.path == array.path and _is_about_repeats(error):
                        return error
        return None

    def rewind(self, writer: Writer, error: InvalidOutputError, is_allowed: bool) -> None:
        """Records the attempt, and readies `writer` for another or raises."""
        self.attempts.append(Attempt(writer.scanner.text, error.path, error.reason))
        draft = Draft(writer)
        if is_allowed and draft.root and len(self.attempts) <= self._limit * _FIELDS:
            trail = draft.root.trail(error.path)
            repeat = draft.repeated_item(trail[-1]) if _is_about_repeats(error) else None
            culprit = repeat or trail[-1]
            self._tries[culprit.path] += 1
            # What a limit closed was not the model's choice, and it would be closed in the same way again.
            was_chosen = writer.closed_from is None or culprit.start < draft.starts[writer.closed_from]
            moves = self._moves(writer, draft, trail, repeat)
            if was_chosen and self._tries[culprit.path] <= self._limit and any(move() for move in moves):
                return
        raise RefusedOutputError(error, self.attempts) from error

    def _moves(self, writer: Writer, draft: Draft, trail: list[Span], repeat: Span | None) -> Iterator[Move]:
        """The moves for the offending value, best first, and then for the values around it."""
        turn = self._tries[(repeat or trail[-1]).path] - 1
        if repeat:
            array, items = trail[-1], list(trail[-1].children.values())
            self._repeats[array.path] += 1
            end_here = partial(_shorten, writer, draft, array, items.index(repeat))
            if self._repeats[array.path] > _NEW_ITEMS:
                yield end_here
            others = [draft.text(item) for item in items[: items.index(repeat)]]
            yield from self._changes(writer, draft, repeat, turn, others)
            yield end_here
        for span in reversed(trail):
            yield from self._changes(writer, draft, span, turn, [])

    def _changes(self, writer: Writer, draft: Draft, span: Span, turn: int, others: list[bytes]) -> list[Move]:
        """A scalar is sampled again. An array takes turns at being shorter, longer, and different inside."""
        if not span.is_container:
            return [partial(self._resample, writer, draft, span, turn, others)]
        leaves = [leaf for leaf in span.walk() if leaf.end and not leaf.is_container][::-1]
        inside: list[Move] = [partial(self._resample, writer, draft, leaf, turn, []) for leaf in leaves]
        longer: Move = partial(_lengthen, writer, draft, span)
        if span.opener == b"{":
            return _rotated([*inside, longer], turn)
        self._lengths.add((span.path, len(span.children)))
        untried = [length for length in range(len(span.children)) if (span.path, length) not in self._lengths]
        shorter: list[Move] = [partial(_shorten, writer, draft, span, length) for length in untried[-1:]]
        return [move for moves in _rotated([shorter, [longer], _rotated(inside, turn // 3)], turn) for move in moves]

    def _resample(self, writer: Writer, draft: Draft, leaf: Span, turn: int, others: list[bytes]) -> bool:
        """Goes back to the first token of `leaf` that has an alternative, and bans what was tried there."""
        known = self._forks.setdefault(draft.data[: leaf.start], {})
        forks = [_fork(known, draft, leaf, index, others) for index in _sampled_steps(draft, leaf)]
        if leaf.is_number and turn % 2:
            forks.reverse()  # A model holds on to a number's last digits whatever its first, so the ends take turns.
        pieces = writer.tools.tokenizer.pieces
        forks += [fork for fork in known.values() if not any(fork is other for other in forks)]
        for is_strict in (True, False):
            for fork in forks:
                writer.restore(fork.steps)
                allowed = writer.mask.allowed()
                banned = {
                    token
                    for token in allowed
                    if token in fork.tried or (fork.respells(pieces[token]) if is_strict else not pieces[token].strip())
                }
                if len(banned) < len(allowed):
                    writer.restore(fork.steps, banned)
                    return True
        return False


def _sampled_steps(draft: Draft, leaf: Span) -> list[int]:
    """The steps at which the model chose some of a scalar. A string's opening quote is no choice."""
    first, last = draft.step_at(leaf.start + (leaf.opener == b'"')), draft.step_at(leaf.end - 1)
    return [index for index in range(first, last + 1) if not draft.steps[index].forced][:_FORKS_PER_VALUE]


def _fork(known: dict[tuple[int, ...], Fork], draft: Draft, leaf: Span, index: int, others: list[bytes]) -> Fork:
    steps, start = draft.steps[:index], draft.starts[index]
    lead = len(draft.data[start : leaf.start + (leaf.opener == b'"')].lstrip())
    fork = known.setdefault(tuple(step.token for step in steps), Fork(steps, lead))
    fork.tried.add(draft.steps[index].token)
    before, written = draft.data[start : leaf.start], draft.data[leaf.start : start]
    texts = [text.removeprefix(written) for text in (draft.text(leaf), *others) if text.startswith(written)]
    fork.refused.update(filter(None, ((before + text).lstrip() for text in texts)))
    return fork


def _shorten(writer: Writer, draft: Draft, array: Span, length: int) -> bool:
    """Ends an array after its first `length` items."""
    cut = array.children[length - 1].end if length else array.start + 1
    index = draft.step_at(cut - 1)
    writer.restore(draft.steps[:index])
    return writer.insert(draft.data[draft.starts[index] : cut] + b"]")


def _lengthen(writer: Writer, draft: Draft, container: Span) -> bool:
    """Makes an array or an object go on where it ended."""
    if not container.end:
        return False
    last = next(reversed(container.children.values()), None)
    cut = last.end if last else container.start + 1
    index = draft.step_at(cut - 1)
    writer.restore(draft.steps[:index])
    if not writer.insert(draft.data[draft.starts[index] : cut] + (b"," if last else b"")):
        return False
    if last:
        return True
    pieces, allowed = writer.tools.tokenizer.pieces, writer.mask.allowed()
    banned = [token for token in allowed if pieces[token].lstrip()[:1] in (b"", b"]", b"}")]
    writer.restore(writer.steps, banned)
    return len(banned) < len(allowed)


def _is_about_repeats(error: InvalidOutputError) -> bool:
    return "unique" in error.reason.lower()


def _rotated(items: list[T], turn: int) -> list[T]:
    first = turn % len(items) if items else 0
    return items[first:] + items[:first]

"""The search for a value that validation takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias, TypeVar

from structgen._internal.json_spans import JsonSpan, scan
from structgen.constraints.grammar import Grammar
from structgen.decoding.rewind.forks import Forks
from structgen.decoding.rewind.refused import RefusedOutput
from structgen.decoding.rewind.repeats import Repeats
from structgen.decoding.rewind.validators import may_refuse, set_check
from structgen.decoding.writer import Writer
from structgen.errors import InvalidOutputError, RefusedOutputError, UndecidedOutputError
from structgen.requests.result import Attempt

T = TypeVar("T")

# A move sets the writer on a new way, or returns False if it has none to offer.
Move: TypeAlias = Callable[[], bool]

_FIELDS = 4  # A request may use up the rewinds of this many fields.


class Rewinder:
    """Tries `limit` other values for each field. No move depends on chance, so greedy decoding works too.

    `is_likely` says that rewinds are to be expected. `kept_a_cut` says that one kept an array which a limit had ended.
    """

    def __init__(self, grammar: Grammar, limit: int) -> None:
        if grammar.unenforced and grammar.schema is None:
            limit = 0  # The moves read the text as JSON, which that of a structural tag is not.
        self.attempts: list[Attempt] = []
        self.kept_a_cut = False
        self._check_sets = set_check(grammar) if limit else None
        self.is_likely = self._check_sets is not None or (limit > 0 and may_refuse(grammar))
        self._limit = limit
        self._tries: Counter[tuple[str | int, ...]] = Counter()
        self._lengths: set[tuple[tuple[str | int, ...], int]] = set()
        self._forks = Forks()
        self._repeats = Repeats()

    def rewind(
        self,
        writer: Writer,
        error: InvalidOutputError,
        is_allowed: bool,
        outline: Callable[[bytes], JsonSpan | None] = scan,
    ) -> None:
        """Records a refused output, and readies `writer` for another or raises. `outline` finds its values."""
        self.attempts.append(Attempt(text=error.text, path=error.path, reason=error.reason))
        # Each further attempt would hold up the engine for as long again.
        if isinstance(error, UndecidedOutputError) or not (
            is_allowed and self._limit and self._move(RefusedOutput(writer, outline), error)
        ):
            raise RefusedOutputError(error, self.attempts) from error

    def start_afresh(self) -> None:
        """For a new writer, whose masks keep items apart. The attempts so far stay on record."""
        self._check_sets, self._forks = None, Forks()
        self._tries.clear()
        self._lengths.clear()

    def mend_sets(self, writer: Writer, is_final: bool, within: Callable[[bytes], bytes] = bytes) -> bool:
        """Rewinds if a set has just ended with a repeat in it, or has begun to loop, as it would to the token limit.

        `within` blanks whatever the writer wrote that is no part of the JSON.
        """
        last = writer.steps[-1].piece if writer.steps else b""
        if not self._check_sets or not (is_final or b"," in last or b"]" in last):
            return False
        data = within(bytes(writer.data))
        if not (suspects := self._repeats.suspects(data, 0 if is_final else len(writer.data) - len(last))):
            return False
        output = RefusedOutput(writer, lambda _: scan(data))
        try:
            self._check_sets(within(output.data + writer.state.tokenizer.decode(writer.closing)).decode())
        except InvalidOutputError as error:
            if error.path in suspects and self._move(output, error):
                text = output.data.decode(errors="ignore")
                self.attempts.append(Attempt(text=text, path=error.path, reason=error.reason))
                return True
        return False

    def _move(self, output: RefusedOutput, error: InvalidOutputError) -> bool:
        if not output.root or self._tries.total() >= self._limit * _FIELDS:
            return False
        trail = output.root.trail(error.path)
        repeats = output.repeats(trail[-1])
        culprit = repeats[0] if repeats else trail[-1]
        turn = self._tries[culprit.path]
        # What a limit added would be added in the same way again.
        if turn >= self._limit or (culprit.start >= output.chosen and not repeats):
            return False
        self._tries[culprit.path] += 1
        if any(move() for move in self._moves(output, trail, repeats, turn)):
            return True
        output.put_back()
        return False

    def _moves(
        self, output: RefusedOutput, trail: list[JsonSpan], repeats: list[JsonSpan], turn: int
    ) -> Iterator[Move]:
        """The moves for the offending value, best first, and then for the values around it."""
        if repeats:
            # Dropping repeats invents nothing. Only a set that would then be too small needs a new item.
            yield partial(self._drop_repeats, output, trail[-1])
            earlier = [output.text(item) for item in trail[-1].children.values() if item.start < repeats[0].start]
            yield from self._changes(output, repeats[0], turn, earlier)
        for span in reversed(trail):
            yield from self._changes(output, span, turn, [])

    def _drop_repeats(self, output: RefusedOutput, array: JsonSpan) -> bool:
        dropped = output.drop_repeats(array)
        self.kept_a_cut |= dropped and array.end > output.chosen
        return dropped

    def _shorten(self, output: RefusedOutput, array: JsonSpan, length: int) -> bool:
        shortened = output.shorten(array, length)
        self.kept_a_cut |= shortened and array.end > output.chosen
        return shortened

    def _changes(self, output: RefusedOutput, span: JsonSpan, turn: int, others: list[bytes]) -> list[Move]:
        """A scalar is sampled again. An array takes turns at being shorter, longer, and different inside."""
        if not span.is_container:
            return [partial(self._forks.resample, output, span, turn, others)]
        leaves = [leaf for leaf in span.walk() if leaf.end and not leaf.is_container][::-1]
        inside: list[Move] = [partial(self._forks.resample, output, leaf, turn) for leaf in leaves]
        if not span.end:
            return _rotated(inside, turn)
        longer: list[Move] = [partial(output.lengthen, span)]
        if span.opener == b"{":
            return _rotated(inside + longer, turn)
        self._lengths.add((span.path, len(span.children)))
        untried = [length for length in range(len(span.children)) if (span.path, length) not in self._lengths]
        shorter: list[Move] = [partial(self._shorten, output, span, length) for length in untried[-1:]]
        return [move for moves in _rotated([shorter, longer, _rotated(inside, turn // 3)], turn) for move in moves]


def _rotated(items: list[T], turn: int) -> list[T]:
    first = turn % len(items) if items else 0
    return items[first:] + items[:first]

"""The prefix cache: which tokens each of the context's sequences holds, and which of them they share."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from structgen.decoding.context import Context, Feed
from structgen.decoding.job import Read


@dataclass(eq=False, slots=True)
class Slot:
    """One sequence. `cells` names the place of each token in the context's cache: a copy has those of its source.

    An idle slot keeps its tokens for whoever comes next. It `is_named` if a user chose it or restored a state there.
    """

    index: int
    tokens: list[int] = field(default_factory=list)
    cells: list[int] = field(default_factory=list)
    is_busy: bool = False
    is_named: bool = False
    last_used: int = 0


class Cache:
    """All slots draw on one pool of `context.size` cells, of which `used` are taken. A shared prefix counts once."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.slots = [Slot(index) for index in range(context.slots)]
        self.used = 0
        self._counter = itertools.count(1)

    def best_source(self, read: Read) -> tuple[Slot, int]:
        """The slot that holds the most of `read` in a form that can be taken over, and how much that is."""
        return max(
            ((slot, self._usable(slot, read)) for slot in self.slots), key=lambda pair: (pair[1], not pair[0].is_busy)
        )

    def take(self, read: Read, index: int | None = None, *, shares: bool = True) -> Slot:
        """Makes an idle slot busy, with as much of `read` in it as any slot has."""
        source, length = self.best_source(read)
        if index is not None:
            slot = self.slots[index]
        elif shares and not source.is_busy and length == len(source.tokens) and self.context.can_rewind:
            slot = source  # Continuing it loses nothing.
        else:
            slot = self.idle()[0]
        self._copy(source, slot, length if shares else 0)
        slot.is_busy = True
        return slot

    def spare(self) -> list[Slot]:
        """The idle slots that may be borrowed for one call. Named ones and the more recent half keep their tokens."""
        return [slot for slot in self.idle()[:-1] if not slot.is_named][: len(self.slots) // 2]

    def branch(self, source: Slot, target: Slot, read: Read, reserved: int, most: int) -> bool:
        """Makes `target` a busy copy of `source`, if `read` then lacks at `most` so many tokens, and they fit."""
        length = self._usable(source, read)
        if (missing := len(read.tokens) - length) > most:
            return False
        self.truncate(target, 0)
        if self.used + reserved + missing <= self.context.size:
            self._copy(source, target, length)
            target.is_busy = True
        return target.is_busy

    def release(self, slot: Slot) -> None:
        slot.is_busy, slot.last_used = False, next(self._counter)

    def checkpoint(self, source: Slot, sparing: Slot | None = None) -> None:
        """Keeps what `source` holds now in an idle slot, for a request or a model that could not go back to it."""
        for slot in [slot for slot in self.idle() if slot is not sparing][:1]:
            self._copy(source, slot, len(source.tokens))
            slot.is_named = False
            self.release(slot)

    def idle(self) -> list[Slot]:
        """Empty slots, and then the others from the least recently used."""
        idle = (slot for slot in self.slots if not slot.is_busy)
        return sorted(idle, key=lambda slot: (bool(slot.tokens), slot.last_used))

    def align(self, slot: Slot, read: Read) -> None:
        """Drops what `read` cannot use. A slot that cannot go back so far loses it all, and takes another's."""
        if (length := self._usable(slot, read)) < len(slot.tokens):
            source, length = (slot, length) if length and not read.is_switch else self.best_source(read)
            if read.is_switch:
                self.checkpoint(slot, sparing=source)
            self._copy(source, slot, length)

    def extend(
        self, slot: Slot, tokens: list[int], outputs: int, tag: object = None, candidates: list[int] | None = None
    ) -> Feed:
        """Counts `tokens` as held from now on. The caller has made room, and must decode the feed."""
        feed = Feed(slot.index, len(slot.tokens), tokens, outputs, tag, candidates)
        slot.tokens += tokens
        slot.cells += itertools.islice(self._counter, len(tokens))
        self.used += len(tokens)
        return feed

    def restore(self, slot: Slot, tokens: list[int], snapshot: bytes) -> None:
        """If the context refuses the snapshot, the slot is left empty. If it cannot be emptied alone, all are."""
        self.truncate(slot, 0)
        match self.make_room(len(tokens)) and self.context.restore(slot.index, snapshot, len(tokens)):
            case "restored":
                self.extend(slot, tokens, 0)
            case "reset":
                self.clear(self.slots)

    def truncate(self, slot: Slot, length: int) -> None:
        if length < len(slot.tokens):
            kept = self.context.truncate(slot.index, length)
            shared = max(_shared_cells(slot, other) for other in self.slots if other is not slot)
            self.used -= len(slot.cells) - max(kept, shared)
            del slot.tokens[kept:], slot.cells[kept:]

    def make_room(self, count: int) -> bool:
        """Evicts idle slots until `count` cells are free. Returns whether they are."""
        if self.used + count > self.context.size:
            for slot in self.idle():
                self.truncate(slot, 0)
                if self.used + count <= self.context.size:
                    break
        return self.used + count <= self.context.size

    def clear(self, slots: Iterable[Slot]) -> int:
        """Empties `slots`, and returns the number of tokens that they held."""
        count = 0
        for slot in slots:
            count += len(slot.tokens)
            self.truncate(slot, 0)
        return count

    def held(self) -> int:
        """The cells that no eviction can free."""
        busy = [slot for slot in self.slots if slot.is_busy]
        return sum(
            len(slot.cells) - max((_shared_cells(slot, other) for other in busy[:rank]), default=0)
            for rank, slot in enumerate(busy)
        )

    def _usable(self, slot: Slot, read: Read) -> int:
        length = min(shared_length(slot.tokens, read.tokens), read.reusable)
        return length if length == len(slot.tokens) or self.context.can_return(slot.index, length) else 0

    def _copy(self, source: Slot, target: Slot, length: int) -> None:
        self.truncate(target, length if target is source else 0)
        if length and target is not source:
            self.context.copy(source.index, target.index, length)
            target.tokens, target.cells = source.tokens[:length], source.cells[:length]


def shared_length(a: list[int], b: list[int]) -> int:
    """The length of the longest common prefix."""
    low, high = 0, min(len(a), len(b))
    if a[:high] == b[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle)
    return low


def _shared_cells(a: Slot, b: Slot) -> int:
    """Slots only ever share a prefix, so its end can be found by bisection."""
    return bisect.bisect(range(min(len(a.cells), len(b.cells))), False, key=lambda at: a.cells[at] != b.cells[at])

"""A JSON output as it stood when it was refused, and the edits that set its writer on another way.

An edit returns False if the grammar or the budget forbids it. The writer is then in no useful state until the next.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable

from structgen._internal.json_spans import JsonSpan
from structgen.decoding.rewind.repeats import canonical
from structgen.decoding.writer import Writer


class RefusedOutput:
    """`outline` finds the values in what the writer wrote, which may hold more than them."""

    def __init__(self, writer: Writer, outline: Callable[[bytes], JsonSpan | None]) -> None:
        self.writer = writer
        self.steps = writer.steps.copy()
        self.data = bytes(writer.data)
        self.starts = writer.offsets.copy()
        self._closed_from = writer.closed_from
        # What follows this many bytes was added at a limit, and is not the model's choice.
        self.chosen = self.starts[-1 if writer.closed_from is None else writer.closed_from]
        self.root = outline(self.data)
        if self.root and not self.root.is_container:
            self.root.end = self.root.end or len(self.data)

    def text(self, span: JsonSpan) -> bytes:
        return self.data[span.start : span.end]

    def step_at(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def repeats(self, array: JsonSpan) -> list[JsonSpan]:
        """The finished items that equal an earlier one."""
        firsts: dict[str, JsonSpan] = {}
        items = [item for item in array.children.values() if item.end] if array.opener == b"[" else []
        return [item for item in items if firsts.setdefault(canonical(self.text(item)), item) is not item]

    def put_back(self) -> None:
        """Undoes any edit."""
        self.writer.restore(self.steps)
        self.writer.closed_from = self._closed_from

    def shorten(self, array: JsonSpan, length: int) -> bool:
        """Ends an array after its first `length` items."""
        return self._replace_from(array.children[length - 1].end if length else array.start + 1, b"]")

    def drop_repeats(self, array: JsonSpan) -> bool:
        """Ends an array with the items that it has, each once."""
        repeats, items = self.repeats(array), [item for item in array.children.values() if item.end]
        first = items.index(repeats[0])
        later = zip(items[first - 1 :], items[first:], strict=False)
        kept = [self.data[before.end : item.end] for before, item in later if item not in repeats]
        return self._replace_from(items[first - 1].end, b"".join(kept) + b"]")

    def lengthen(self, container: JsonSpan) -> bool:
        """Makes an array or an object go on where it ended."""
        if last := next(reversed(container.children.values()), None):
            return self._replace_from(last.end, b",")
        if not self._replace_from(container.start + 1, b""):
            return False
        pieces, allowed = self.writer.state.tokenizer.pieces, self.writer.mask.allowed()
        banned = [token for token in allowed if pieces[token].lstrip()[:1] in (b"", b"]", b"}")]
        self.writer.restore(self.writer.steps, banned)
        return len(banned) < len(allowed)

    def _replace_from(self, offset: int, data: bytes) -> bool:
        # The token before the cut is written again too, so that the tokenizer may join it with what now follows.
        index = self.step_at(offset - 1)
        self.writer.restore(self.steps[:index])
        return self.writer.insert(self.data[self.starts[index] : offset] + data)

"""A grammar in the kernel's form, and the questions that it can answer without a model's vocabulary."""

from __future__ import annotations

from typing import NamedTuple

from structgen.errors import GrammarError
from structgen.kernel import _native

# One token for each byte, so that whole texts run on the same engine and caches as tokens do.
_BYTES = _native.Vocabulary([bytes([byte]) for byte in range(256)], [], {}, 32 << 20)


class Scan(NamedTuple):
    """How many bytes of a text can begin a match, whether they are one, and the bytes that could follow them."""

    offset: int
    complete: bool
    expected: bytes


class Program(_native.Program):
    """An immutable copy of an IR graph."""

    @property
    def is_empty(self) -> bool:
        return self._start()._is_dead()

    def scan(self, data: bytes) -> Scan:
        return Scan(*self._start()._scan(data))

    def matches(self, text: str) -> bool:
        data = text.encode(errors="surrogatepass")
        offset, complete, _ = self._start()._scan(data)
        return complete and offset == len(data)

    def _start(self) -> _native.Matcher:
        if self.names_tokens:
            raise GrammarError("This grammar names tokens, so only a Matcher with a vocabulary can read it.")
        return _native.Matcher(self, _BYTES)

"""A grammar in the kernel's form, and the questions that it can answer without a model's vocabulary."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from structgen._internal.arguments import check_type
from structgen.constraints.kernel import _native
from structgen.errors import GrammarError

T = TypeVar("T")

# Vocabularies with one token for each byte, so that whole texts run on the same engine and caches as tokens do.
# A call takes one for itself, so no thread, signal handler or forked child ever waits for another's long text.
_IDLE: deque[_native.Vocabulary] = deque(maxlen=4)
_CACHE_BYTES = 4 << 20


class Scan(NamedTuple):
    """How many bytes of a text can begin a match, whether they are one, and the bytes that could follow them."""

    offset: int
    complete: bool
    expected: bytes


class Program(_native.Program):
    """An immutable copy of an IR graph."""

    @property
    def is_empty(self) -> bool:
        return not self._surely_matches and self._ask(_native.Matcher._is_dead)

    @property
    def has_enough_values(self) -> bool:
        """Whether some text matches, with no repeat in the lists that have `Distinct` marks."""
        return self._ask(_native.Matcher._has_enough_values)

    def scan(self, data: bytes) -> Scan:
        return Scan(*self._ask(lambda matcher: matcher._scan(data)))

    def matches(self, text: str) -> bool:
        data = encode(text)
        offset, complete, _ = self.scan(data)
        return complete and offset == len(data)

    def _ask(self, question: Callable[[_native.Matcher], T]) -> T:
        if self.names_tokens:
            raise GrammarError("This grammar names tokens, so only a Matcher with a vocabulary can read it.")
        try:
            vocabulary = _IDLE.pop()
        except IndexError:
            vocabulary = _native.Vocabulary([bytes([byte]) for byte in range(256)], [], {}, _CACHE_BYTES)
        answer = question(_native.Matcher(self, vocabulary))
        # Caches are emptied only at the start of a call, which may never come.
        if vocabulary.cached_bytes <= _CACHE_BYTES:
            _IDLE.append(vocabulary)
        return answer


def encode(text: str) -> bytes:
    """A lone surrogate becomes bytes that no grammar matches."""
    return check_type("text", text, str).encode(errors="surrogatepass")

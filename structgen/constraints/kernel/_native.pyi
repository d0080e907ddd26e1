from collections.abc import Sequence
from typing import SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from structgen.constraints.ir import Node

class Program:
    def __init__(self, root: Node, /) -> None: ...
    @property
    def names_tokens(self) -> bool: ...
    @property
    def has_distinct(self) -> bool: ...
    @property
    def _surely_matches(self) -> bool: ...

class Vocabulary:
    def __init__(
        self, pieces: list[bytes], end_tokens: list[int], special: dict[str, int], cache_bytes: int, /
    ) -> None: ...
    @property
    def cached_bytes(self) -> int:
        """The memory that this vocabulary's caches hold now."""

class Matcher:
    @overload
    def __init__(self, program: Program, vocabulary: Vocabulary, /) -> None: ...
    @overload
    def __init__(self, other: Matcher, /) -> None: ...
    def fill_bitmask(self, row: NDArray[np.int32]) -> None:
        """Write the tokens that may come next into `row`. Token `t` is bit `t % 32` of word `t // 32`.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.fill_bitmask(row := matcher.vocabulary.new_bitmask())
        """
    def consume(self, token: SupportsIndex) -> None:
        """Read one `token`. A masked one raises `TokenError` and changes nothing.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.consume(0)
        """
    def allows(self, token: SupportsIndex) -> bool:
        """Whether `token` may come next, at much less than the cost of a new mask.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.allows(0), matcher.allows(1)
        (True, False)
        """
    def count_allowed(self, tokens: Sequence[SupportsIndex]) -> int:
        """How many of `tokens`, such as a draft, may come next, one after another. The matcher does not move.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.count_allowed([0, 1, 1])
        2
        """
    def rollback(self, n: SupportsIndex = 1) -> None:
        """Undo the last `n` tokens. More than have been read raises `TokenError`.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.consume(0)
        >>> matcher.rollback()
        """
    def is_accepting(self) -> bool:
        """Whether the text so far is complete. End tokens are allowed exactly then.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.is_accepting()
        False
        """
    def completion(self) -> list[int]:
        """The tokens of a shortest text that leads to a valid end, without the end token. The matcher does not move.

        >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
        >>> matcher.completion()
        [0, 1]
        """
    def _is_dead(self) -> bool: ...
    def _has_enough_values(self) -> bool: ...
    def _is_finished(self) -> bool: ...
    def _tokens(self) -> list[int]: ...
    def _scan(self, text: bytes, /) -> tuple[int, bool, bytes]: ...
    def _tokenise(self, text: bytes, /) -> list[int]: ...
    def _forced(self) -> tuple[bytes, int]: ...

def apply_bitmask(logits: NDArray[np.float32], row: NDArray[np.int32]) -> None:
    """Set the `logits` of all tokens outside the mask `row` to minus infinity, in place.

    For a batch, both have a row for each sequence.

    >>> apply_bitmask(logits := np.zeros(3, np.float32), np.array([0b101], np.int32))
    >>> logits.tolist()
    [0.0, -inf, 0.0]
    """

def mask_logits(logits: NDArray[np.float32], bitmask: NDArray[np.int32], least: float, /) -> None: ...
def consume_each(matchers: Sequence[Matcher], sequences: bytes, last: bytes, /) -> bool: ...
def fill_bitmasks(matchers: Sequence[Matcher | None], bitmask: NDArray[np.int32], threads: int) -> None: ...
def list_tokens(row: NDArray[np.int32], tokens: NDArray[np.int32]) -> int: ...

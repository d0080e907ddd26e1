"""What the decode loop needs of an engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from structgen.sampling.samplers import Logits


@dataclass(frozen=True, slots=True)
class Feed:
    """Tokens that extend one slot from `position` on. Logits are wanted after each of the last `outputs` of them.

    `tag` is whatever the backend attached to the request that they belong to. If there are `candidates`, only their
    logits will be read, so a context may leave any number in the others.
    """

    slot: int
    position: int
    tokens: Sequence[int]
    outputs: int = 1
    tag: object = None
    candidates: Sequence[int] | None = None


class Context(Protocol):
    """A model's working memory: `slots` sequences that share one cache of `size` tokens. One thread uses it at a time.

    If it `can_rewind`, a sequence can be cut back to a prefix. Saved states name their model by `model_digest`, and
    their snapshot's layout by `snapshot_format`. Feeds name their candidates only if it `uses_candidates`. A subclass
    sets the attributes, and writes the first three methods.
    """

    size: int
    slots: int
    batch_size: int
    model_digest: str
    can_rewind: bool = True
    uses_candidates: bool = False
    snapshot_format: str = "none"

    def decode(self, feeds: Sequence[Feed]) -> list[Logits]:
        """Reads at most `batch_size` tokens in one call, and returns a row of logits for each output, in order.

        The next call may overwrite the rows. After a `ModelError`, the fed slots must be truncated.
        """

    def truncate(self, slot: int, length: int) -> int:
        """Forgets a slot's tokens after the first `length`. Returns how many it kept: 0 if it cannot go back."""

    def copy(self, source: int, target: int, length: int) -> None:
        """Gives an empty slot the first `length` tokens of another, which must be all unless it `can_rewind`."""

    def can_return(self, slot: int, length: int) -> bool:
        """Whether a slot could go back to its first `length` tokens."""
        return self.can_rewind

    def shares_tokens_with(self, model_digest: str) -> bool:
        """Whether another digest names an earlier file of this model, whose saved states can be read again."""
        return False

    def snapshot(self, slot: int) -> bytes:
        """A slot's memory. Without one, a restored state has its tokens read again."""
        return b""

    def restore(self, slot: int, snapshot: bytes, length: int) -> Literal["restored", "refused", "reset"]:
        """Loads a snapshot of `length` tokens into an empty slot. "reset" means that a bad one emptied every slot."""
        return "refused"

    def wake(self) -> None:
        """Runs on a caller's thread, before the loop's own thread starts."""
        return

    def close(self) -> None:
        """Frees the memory."""
        return

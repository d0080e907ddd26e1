"""One call and one cache for each sequence, for the models whose sequences cannot be packed together."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache

from structgen.backends.transformers.network import Network
from structgen.decoding.context import Context, Feed
from structgen.sampling.samplers import Logits


class SeparateContext(Context):
    """Each sequence has the cache that the model makes for itself. It may hold a state that cannot be cut back."""

    can_rewind = False

    def __init__(self, network: Network, size: int, slots: int, batch_size: int) -> None:
        self.size, self.slots, self.batch_size = size, slots, batch_size
        self._network, self.model_digest = network, ""
        self._caches: dict[int, Any] = {}

    def decode(self, feeds: Sequence[Feed]) -> list[Logits]:
        return [row for feed in feeds for row in self._read(feed)]

    def truncate(self, slot: int, length: int) -> int:
        self._caches.pop(slot, None)
        return 0

    def copy(self, source: int, target: int, length: int) -> None:
        with torch.inference_mode():
            self._caches[target] = copy.deepcopy(self._caches[source])

    def close(self) -> None:
        self._caches.clear()

    def _read(self, feed: Feed) -> list[Logits]:
        positions = torch.arange(feed.position, feed.position + len(feed.tokens))
        rows, self._caches[feed.slot] = self._network.read(
            feed.tokens,
            range(len(feed.tokens) - feed.outputs, len(feed.tokens)),
            self._caches.get(feed.slot),
            position_ids=positions[None],
            cache_position=positions,
        )
        return rows


class StepwiseContext(SeparateContext):
    """For recurrent models that go on from a state only one token at a time."""

    def _read(self, feed: Feed) -> list[Logits]:
        if not feed.position:
            return super()._read(feed)
        rows = []
        for offset, token in enumerate(feed.tokens):
            outputs = int(offset >= len(feed.tokens) - feed.outputs)
            rows += super()._read(Feed(feed.slot, feed.position + offset, [token], outputs))
        return rows


class AttentionContext(SeparateContext):
    """For models whose layers all attend. Even those with a sliding window keep every token, so as to go back."""

    can_rewind = True

    def truncate(self, slot: int, length: int) -> int:
        if not length:
            return super().truncate(slot, length)
        if surplus := self._caches[slot].get_seq_length() - length:
            self._caches[slot].crop(-surplus)
        return length

    def copy(self, source: int, target: int, length: int) -> None:
        """A layer replaces its tensors and never writes to them, so a copy shares them until it reads on."""
        twin = self._caches[target] = copy.copy(self._caches[source])
        twin.layers = [copy.copy(layer) for layer in twin.layers]
        self.truncate(target, length)

    def _read(self, feed: Feed) -> list[Logits]:
        if not feed.position:
            self._caches[feed.slot] = DynamicCache()
        return super()._read(feed)


class RescalingContext(AttentionContext):
    """For LongRoPE, whose keys hold only on one side of a length. A sequence that crosses it is read again."""

    def __init__(self, network: Network, size: int, slots: int, batch_size: int) -> None:
        super().__init__(network, size, slots, batch_size)
        self._read_as: dict[int, list[int]] = {}  # The tokens at a slot's last reading, of which it may keep fewer.

    def copy(self, source: int, target: int, length: int) -> None:
        super().copy(source, target, length)
        self._read_as[target] = self._read_as[source]

    def _read(self, feed: Feed) -> list[Logits]:
        before, short = self._read_as.get(feed.slot, []), self._network.short_positions
        tokens = self._read_as[feed.slot] = [*before[: feed.position], *feed.tokens]
        has_crossed = (len(before) > short) != (len(tokens) > short)
        return super()._read(Feed(feed.slot, 0, tokens, feed.outputs) if has_crossed else feed)


class UncachedContext(SeparateContext):
    """For models without a cache that works: each call reads its sequences from their start."""

    can_rewind = True

    def truncate(self, slot: int, length: int) -> int:
        self._caches[slot] = self._caches.get(slot, [])[:length]
        return length

    def copy(self, source: int, target: int, length: int) -> None:
        self._caches[target] = self._caches[source][:length]

    def _read(self, feed: Feed) -> list[Logits]:
        tokens = self._caches[feed.slot] = [*self._caches.get(feed.slot, []), *feed.tokens]
        wanted = range(len(tokens) - feed.outputs, len(tokens))
        return self._network.read(tokens, wanted, None)[0] if wanted else []

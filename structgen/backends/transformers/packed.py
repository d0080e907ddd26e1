"""All sequences in one call and one pool of keys and values, as in llama.cpp. An attention mask keeps them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from structgen.backends.transformers.network import Network
from structgen.decoding.context import Context, Feed
from structgen.errors import ModelError
from structgen.sampling.samplers import Logits


class PackedContext(Context):
    """For models that attend to the whole of a sequence in every layer. Each token has a cell, which copies share."""

    def __init__(self, network: Network, size: int, slots: int, batch_size: int) -> None:
        self.size, self.slots, self.batch_size = size, slots, batch_size
        self._network, self.model_digest = network, ""
        self._pool = _Pool(size)
        self._cells = [np.empty(0, np.int64) for _ in range(slots)]
        self._owners = np.zeros(size, np.int32)

    def decode(self, feeds: Sequence[Feed]) -> list[Logits]:
        tokens = [token for feed in feeds for token in feed.tokens]
        if len(new := np.flatnonzero(self._owners == 0)[: len(tokens)]) < len(tokens):
            raise ModelError(f"cannot read {len(tokens)} more tokens: the context is full")
        if not self._owners.any():  # The weights may have been cast or moved.
            self._pool = _Pool(self.size)
        self._owners[new] = 1
        positions = np.full((len(feeds), self.size), self.size, np.int32)  # Of each cell, in each feed's sequence.
        wanted: list[int] = []
        end = 0
        for row, feed in zip(positions, feeds, strict=True):
            start, end = end, end + len(feed.tokens)
            cells = self._cells[feed.slot] = np.concatenate([self._cells[feed.slot], new[start:end]])
            row[cells] = np.arange(len(cells))
            wanted += range(end - feed.outputs, end)
        visible = np.flatnonzero(positions.min(axis=0) < self.size)
        feed_of = np.repeat(np.arange(len(feeds)), [len(feed.tokens) for feed in feeds])
        own = positions[feed_of, new]
        is_hidden = torch.from_numpy(positions[:, visible][feed_of] > own[:, None])
        dtype = self._network.model.dtype
        mask = torch.zeros(is_hidden.shape, dtype=dtype).masked_fill_(is_hidden, torch.finfo(dtype).min)
        self._pool.aim(torch.from_numpy(new), torch.from_numpy(visible))
        places = torch.from_numpy(own).long()[None]
        return self._network.read(tokens, wanted, self._pool, attention_mask=mask[None, None], position_ids=places)[0]

    def truncate(self, slot: int, length: int) -> int:
        self._owners[self._cells[slot][length:]] -= 1
        self._cells[slot] = self._cells[slot][:length]
        return length

    def copy(self, source: int, target: int, length: int) -> None:
        self._cells[target] = self._cells[source][:length]
        self._owners[self._cells[target]] += 1

    def close(self) -> None:
        self._pool = _Pool(self.size)


class _Pool(DynamicCache):
    """Stores each layer's new states in their cells, and gives it those of the sequences in this call alone."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size
        self._stores: dict[tuple[int, int], torch.Tensor] = {}

    def aim(self, new: torch.Tensor, visible: torch.Tensor) -> None:
        self._on_cpu = new, visible
        self._on_devices: dict[torch.device, list[torch.Tensor]] = {}
        first, last = int(visible[0]), int(visible[-1])
        self._run = slice(first, last + 1) if last + 1 - first == len(visible) else None

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return self._stored((layer_idx, 0), key_states), self._stored((layer_idx, 1), value_states)

    def _stored(self, key: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        if key not in self._stores:
            self._stores[key] = states.new_empty((*states.shape[:2], self._size, states.shape[3]))
        if states.device not in self._on_devices:
            self._on_devices[states.device] = [cells.to(states.device) for cells in self._on_cpu]
        new, visible = self._on_devices[states.device]
        store = self._stores[key].index_copy_(2, new, states)
        return store[:, :, self._run] if self._run else store.index_select(2, visible)

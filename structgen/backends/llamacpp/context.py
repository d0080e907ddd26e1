"""llama.cpp's working memory for one model: the cache of each sequence, and the call that reads tokens into it."""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from structgen.backends.llamacpp.cores import available_cores
from structgen.backends.llamacpp.hook import attach_hook
from structgen.backends.llamacpp.kinds import check_writes_text, refusal
from structgen.backends.llamacpp.library import api, construct, take_reason
from structgen.backends.llamacpp.openmp import release_idle_threads
from structgen.backends.llamacpp.weights import Weights
from structgen.decoding.context import Context, Feed
from structgen.errors import ModelError

MOST_THREADS = 512  # ggml's own limit
_FLASH_ATTENTION = {None: -1, False: 0, True: 1}  # llama.cpp's values for auto, off and on
# Their sequences share no cells, and llama.cpp puts off a copy until the next decode. It would be wrong if either slot
# were emptied, restored or saved before then.
_COPIES_LATE = {"deepseek4", "deepseek41"}
# With several sequences in one call, llama.cpp writes their states at the wrong offset, and may abort.
_READS_ONE_SEQUENCE = {"plamo2"}


class LlamaContext(Context):
    """Unless it `is_hooked`, llama.cpp computes every step by itself, which the tests and benchmarks compare with."""

    def __init__(
        self,
        weights: Weights,
        *,
        size: int,
        slots: int = 1,
        batch_size: int = 512,
        threads: int | None = None,
        flash_attn: bool | None = None,
        is_hooked: bool = True,
    ) -> None:
        llama = api()
        failure = f"cannot run {weights.path} with a context of {size} tokens"
        check_writes_text(weights)
        params = llama.llama_context_default_params()
        params.n_ctx = max(size, slots)
        params.n_batch = params.n_ubatch = max(batch_size, slots)  # llama.cpp aborts with fewer
        params.n_seq_max = slots
        params.kv_unified = True
        params.flash_attn_type = _FLASH_ATTENTION[flash_attn]
        params.n_threads = params.n_threads_batch = threads or min(available_cores(), MOST_THREADS)
        self.hook = attach_hook(params, params.n_threads) if is_hooked else None
        self._pointer = construct(failure, lambda: llama.llama_init_from_model(weights.pointer, params))
        self._weights = weights
        self.model_digest = weights.digest
        # Snapshots carry no version of their own, and llama.cpp may abort on one that another version wrote.
        self.snapshot_format = f"llama-cpp-python {version('llama-cpp-python')}, {sys.byteorder}-endian"
        self.uses_candidates = self.hook is not None
        self.size = size
        self.slots = slots
        self.batch_size = min(batch_size, int(llama.llama_n_batch(self._pointer)))
        # llama-server tries a removal instead. That would page in all the weights, and a hybrid without recurrent
        # layers passes it, though it refuses once a sequence is shared. DeepSeek V4 counts as a hybrid.
        self.can_rewind = not (
            llama.llama_model_is_recurrent(weights.pointer) or llama.llama_model_is_hybrid(weights.pointer)
        )
        self._window = int(llama.llama_model_n_swa(weights.pointer))
        self._vocabulary_size = int(llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(weights.pointer)))
        self._memory = llama.llama_get_memory(self._pointer)
        self._batch = llama.llama_batch_init(self.batch_size, 0, 1)
        self._free = weakref.finalize(self, _free, self._pointer, self._batch, weights)
        self._free.atexit = False
        if not self._memory or not llama.llama_get_causal_attn(self._pointer):
            self.close()
            raise refusal(weights, "an encoder, which reads a whole text at once")

    def decode(self, feeds: Sequence[Feed]) -> list[NDArray[np.float32]]:
        llama, batch, count = self._api(), self._batch, 0
        if sum(len(feed.tokens) for feed in feeds) > self.batch_size:  # llama.cpp would abort
            raise ModelError(f"one call reads at most {self.batch_size} tokens")
        if len(feeds) > 1 and self._weights.architecture in _READS_ONE_SEQUENCE:
            return [row.copy() for feed in feeds for row in self.decode([feed])]
        outputs: list[int] = []
        for feed in feeds:
            for offset, token in enumerate(feed.tokens):
                batch.token[count] = token
                batch.pos[count] = feed.position + offset
                batch.n_seq_id[count] = 1
                batch.seq_id[count][0] = feed.slot
                batch.logits[count] = offset >= len(feed.tokens) - feed.outputs
                count += 1
            outputs += range(count - feed.outputs, count)
        batch.n_tokens = count
        if self.hook:
            self.hook.expect(_candidates(feeds))
        if status := llama.llama_decode(self._pointer, batch):
            reason = "the context is full" if status == 1 else take_reason()
            raise ModelError(f"llama.cpp cannot read {count} more tokens: {reason}")
        return [self._logits(index) for index in outputs]

    def can_return(self, slot: int, length: int) -> bool:
        """A sliding window loses what it has passed."""
        if not self._window or not self.can_rewind:
            return self.can_rewind
        return 0 <= int(self._api().llama_memory_seq_pos_min(self._memory, slot)) <= max(0, length - self._window + 1)

    def truncate(self, slot: int, length: int) -> int:
        llama = self._api()
        if length and llama.llama_memory_seq_rm(self._memory, slot, length, -1):
            return length
        llama.llama_memory_seq_rm(self._memory, slot, -1, -1)
        return 0

    def copy(self, source: int, target: int, length: int) -> None:
        if self._weights.architecture not in _COPIES_LATE:
            # Some memories that cannot rewind abort on any range, even one that covers the whole sequence.
            self._api().llama_memory_seq_cp(self._memory, source, target, 0, length if self.can_rewind else -1)
        elif self.restore(target, self.snapshot(source), length) != "restored":
            raise ModelError("llama.cpp cannot copy the sequence")

    def shares_tokens_with(self, model_digest: str) -> bool:
        return self._weights.was(model_digest)

    def snapshot(self, slot: int) -> bytes:
        llama = self._api()
        buffer = (ctypes.c_uint8 * llama.llama_state_seq_get_size(self._pointer, slot))()
        if not (size := llama.llama_state_seq_get_data(self._pointer, buffer, len(buffer), slot)):
            raise ModelError(f"llama.cpp cannot save the sequence: {take_reason()}")
        return bytes(memoryview(buffer)[:size])

    def restore(self, slot: int, snapshot: bytes, length: int) -> Literal["restored", "refused", "reset"]:
        llama = self._api()
        # After a magic and an id, a recurrent sequence counts its cells. It has one, and llama.cpp crashes on more.
        if llama.llama_model_is_recurrent(self._weights.pointer) and int.from_bytes(snapshot[8:12], sys.byteorder) != 1:
            return "refused"
        data = ctypes.cast(ctypes.c_char_p(snapshot), ctypes.POINTER(ctypes.c_uint8))
        read = llama.llama_state_seq_set_data(self._pointer, data, len(snapshot), slot)
        if read == len(snapshot) and llama.llama_memory_seq_pos_max(self._memory, slot) == length - 1:
            return "restored"
        self.truncate(slot, 0)
        take_reason()
        if llama.llama_memory_seq_pos_max(self._memory, slot) < 0:
            return "refused"
        llama.llama_memory_clear(self._memory, True)  # It has cells at positions that `truncate` cannot name.
        return "reset"

    def wake(self) -> None:
        release_idle_threads()

    def close(self) -> None:
        self._free()

    def _logits(self, index: int) -> NDArray[np.float32]:
        if not (row := api().llama_get_logits_ith(self._pointer, index)):
            raise ModelError(f"the model gives no logits: {take_reason()}")
        return np.ctypeslib.as_array(row, (self._vocabulary_size,))

    def _api(self) -> Any:
        if not self._free.alive:
            raise ModelError("the model has been closed", code="model_closed")
        return api()


def _candidates(feeds: Sequence[Feed]) -> list[Sequence[int] | None]:
    """Those of each output, or nothing if none has any. llama.cpp keeps their order if no slot's feeds lie apart."""
    slots = [slot for slot, _ in itertools.groupby(feed.slot for feed in feeds)]
    if len(slots) > len(set(slots)) or all(feed.candidates is None for feed in feeds):
        return []
    return [feed.candidates for feed in feeds for _ in range(feed.outputs)]


def _free(context: Any, batch: Any, _weights: Weights) -> None:
    """Takes the weights so that they outlive the context."""
    api().llama_batch_free(batch)
    api().llama_free(context)

"""The work of saving, restoring and clearing slots. It runs on the engine's thread, between calls to the context."""

from __future__ import annotations

from structgen.decoding.cache import Cache, Slot
from structgen.decoding.job import Read, Work
from structgen.errors import Option, OptionError, StateError
from structgen.requests.state import State


def save_prompt(cache: Cache, name: str, tokens: list[int]) -> Work[State]:
    # A snapshot holds no logits, so the last token will be read again. Some models cannot take it back first.
    yield [read := Read(tokens if cache.context.can_rewind else tokens[:-1], outputs=0)]
    return (yield from save_slot(cache, name, read.slot))


def save_slot(cache: Cache, name: str, index: int | None) -> Work[State]:
    """With no `index`, saves the slot that was used last."""
    yield []
    slot = max(cache.slots, key=_recency) if index is None else cache.slots[index]
    context = cache.context
    snapshot = context.snapshot(slot.index) if slot.tokens else b""
    return State(
        tokens=tuple(slot.tokens),
        model_name=name,
        model_digest=context.model_digest,
        snapshot_format=context.snapshot_format,
        snapshot=snapshot,
    )


def restore(cache: Cache, name: str, n_vocab: int, state: State) -> Work[None]:
    """Checks all before it changes anything. A snapshot that this context cannot use is rebuilt from its tokens."""
    context = cache.context
    if not isinstance(state, State):
        raise OptionError(f"restore_state takes a State, such as State.load(path), not {type(state).__name__}")
    is_same = state.model_digest == context.model_digest
    if not is_same and not context.shares_tokens_with(state.model_digest):
        mine = "other weights of the same name" if state.model_name == name else name
        raise StateError(f"the state was saved by another model, {state.model_name}, and this is {mine}")
    if len(state.tokens) > context.size:
        raise StateError(f"the state has {len(state.tokens):,} tokens, but ", Option("n_ctx"), f" is {context.size:,}.")
    for token in state.tokens:
        if not 0 <= token < n_vocab:
            raise StateError(f"the state is damaged: this model has no token {token}")
    snapshot = state.snapshot if is_same and state.snapshot_format == context.snapshot_format else b""
    yield [Read(list(state.tokens), outputs=0, snapshot=snapshot)]


def clear(cache: Cache, index: int | None) -> Work[int]:
    """With no `index`, clears every idle slot."""
    yield []
    return cache.clear(cache.idle() if index is None else [cache.slots[index]])


def _recency(slot: Slot) -> tuple[bool, int]:
    return bool(slot.tokens), slot.last_used

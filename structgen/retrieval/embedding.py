"""What a text means, as a vector from the sentence model all-MiniLM-L6-v2. It is small enough to run in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from structgen._internal.downloads import download
from structgen.errors import ModelError
from structgen.retrieval.arrays import Floats

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
_LAYERS, _HEADS, _WIDTH = 6, 12, 384
_MOST_TOKENS = 128  # as it was trained
_MOST_CHARACTERS = 16 * _MOST_TOKENS
_BATCH_TOKENS = 2048


class SentenceModel:
    """A BERT encoder whose tokens' states are averaged."""

    def __init__(self) -> None:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        self._weights = load_file(_fetched("model.safetensors"))
        self._tokenizer = Tokenizer.from_file(_fetched("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def embed(self, texts: Sequence[str]) -> Floats:
        """A row of length 1 for each text. Texts of one length go together, so that none needs padding."""
        encoded = [self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids for text in texts]
        lengths, vectors = np.array([*map(len, encoded)]), np.empty((len(texts), _WIDTH), np.float32)
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for batch in np.array_split(same, 1 + len(same) * length // _BATCH_TOKENS):
                vectors[batch] = self._states(np.array([encoded[index] for index in batch])).mean(axis=1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _states(self, tokens: np.typing.NDArray[np.int_]) -> Floats:
        from scipy.special import softmax

        word, position, segment = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        states = self._norm(word[tokens] + position[: tokens.shape[1]] + segment[0], "embeddings")
        for layer in (f"encoder.layer.{index}" for index in range(_LAYERS)):
            query, key, value = (
                self._dense(states, f"{layer}.attention.self.{name}").reshape(*tokens.shape, _HEADS, -1).swapaxes(1, 2)
                for name in ("query", "key", "value")
            )
            attention = softmax(query @ key.swapaxes(2, 3) * (_WIDTH / _HEADS) ** -0.5, axis=-1)
            mixed = (attention @ value).swapaxes(1, 2).reshape(states.shape)
            states = self._added(states, mixed, f"{layer}.attention.output")
            wide = self._dense(states, f"{layer}.intermediate.dense")
            states = self._added(states, _gelu(wide), f"{layer}.output")
        return states

    def _added(self, states: Floats, update: Floats, name: str) -> Floats:
        return self._norm(states + self._dense(update, f"{name}.dense"), name)

    def _dense(self, states: Floats, name: str) -> Floats:
        flat: Floats = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        flat += self._weights[f"{name}.bias"]
        return flat.reshape(*states.shape[:-1], -1)

    def _norm(self, states: Floats, name: str) -> Floats:
        even = (states - states.mean(axis=-1, keepdims=True)) / np.sqrt(states.var(axis=-1, keepdims=True) + 1e-12)
        scaled: Floats = even * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        return scaled


@cache
def sentence_model() -> SentenceModel:
    return SentenceModel()


def _gelu(values: Floats) -> Floats:
    """Within 0.0005 of the exact function, and several times as fast."""
    near: Floats = 0.5 * values * (1 + np.tanh(values * (0.79788456 + 0.03567741 * values * values)))
    return near


def _fetched(name: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(REPOSITORY, name)
        return cached if isinstance(cached, str) else str(download(REPOSITORY, name))
    except Exception as error:  # The client's HTTP library, and so its errors, differ between releases.
        raise ModelError(f"{REPOSITORY}, which compares texts by their meaning, cannot be downloaded") from error

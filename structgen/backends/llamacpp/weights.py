"""A GGUF file, loaded by llama.cpp."""

from __future__ import annotations

import ctypes
import os
import weakref
from pathlib import Path

from structgen._internal.files import sampled_digest
from structgen.backends.llamacpp.hub import cache
from structgen.backends.llamacpp.hub.gguf_files import parts
from structgen.backends.llamacpp.library import api, construct, tensor_names
from structgen.errors import ModelError


class Weights:
    """A loaded model. It is freed with the last tokenizer or context that uses it.

    `n_gpu_layers=-1` offloads every layer, if llama.cpp was built for a GPU.
    """

    def __init__(self, path: str | os.PathLike[str], *, n_gpu_layers: int = -1, vocab_only: bool = False) -> None:
        llama = api()
        self.path = Path(path)
        failure = f"cannot load {self.path}"
        if not self.path.is_file():
            raise ModelError(f"{failure}: {'it is not a file' if self.path.exists() else 'there is no such file'}")
        params = llama.llama_model_default_params()
        params.n_gpu_layers = n_gpu_layers
        params.vocab_only = vocab_only
        self.pointer = construct(failure, lambda: llama.llama_model_load_from_file(os.fsencode(self.path), params))
        weakref.finalize(self, llama.llama_model_free, self.pointer).atexit = False
        self.digest = _digest(self.path)
        self.architecture = self.metadata("general.architecture") or ""

    def metadata(self, key: str) -> str | None:
        """A value of the file's header, as llama.cpp prints it, if it is there and is no array."""
        buffer = ctypes.create_string_buffer(512)
        length = api().llama_model_meta_val_str(self.pointer, key.encode(), buffer, len(buffer))
        return None if length < 0 else buffer.value.decode(errors="replace")

    def was(self, digest: str) -> bool:
        """Whether `digest` is that of the file which an earlier release converted from the same model."""
        conversion = cache.conversion_named(self.path.name)
        return (
            conversion.target == self.path and conversion.earlier is not None and _digest(conversion.earlier) == digest
        )

    def tensor_names(self) -> list[str]:
        return [name for part in parts(self.path.name) for name in tensor_names(self.path.with_name(part))]

    @property
    def trained_context(self) -> int:
        return int(api().llama_model_n_ctx_train(self.pointer))

    @property
    def chat_template(self) -> str | None:
        """The Jinja source of the model's chat template."""
        return self._template(None)

    @property
    def tool_template(self) -> str | None:
        """The template for prompts with tools, which Hermes and Command-R keep apart."""
        return self._template(b"tool_use")

    def _template(self, name: bytes | None) -> str | None:
        source: bytes | None = api().llama_model_chat_template(self.pointer, name)
        return source.decode(errors="replace") if source else None


def _digest(path: Path) -> str:
    """Saved states name their model by this, so it must not change."""
    return sampled_digest(path, 256, 4096, str(path.stat().st_size).encode())

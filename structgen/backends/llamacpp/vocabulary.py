"""How a GGUF file's vocabulary is read. A load from the cache imports neither llama.cpp nor the code around it."""

from __future__ import annotations

import os
from pathlib import Path

from structgen.masks.tokenizer import Tokenizer
from structgen.masks.tokenizers.cached import TokenizerFormat, package_folder


def gguf_format() -> TokenizerFormat:
    libraries = []
    if package := package_folder("llama_cpp"):
        libraries = list(Path(os.environ.get("LLAMA_CPP_LIB_PATH") or package / "lib").glob("*llama*"))
    return TokenizerFormat(_load, _extent, libraries and [*libraries, Path(__file__).with_name("tokenizer.py")])


def _load(path: str) -> Tokenizer:
    from structgen.backends.llamacpp.tokenizer import LlamaTokenizer

    return LlamaTokenizer.from_gguf(path)


def _extent(path: Path) -> int:
    from structgen.backends.llamacpp.hub.gguf_files import header_size

    return header_size(path)

"""The classes of llama-cpp-python's own high-level API."""

from __future__ import annotations

from typing import Any

from structgen.backends.llamacpp.library import api


def is_llama(value: object) -> bool:
    api()  # For its error, if llama.cpp is missing.
    from llama_cpp import Llama

    return isinstance(value, Llama)


def llama_grammar(gbnf: str) -> Any:
    """A `llama_cpp.LlamaGrammar`. It does not check `gbnf`, and `Llama` crashes on one that cannot be loaded."""
    api()
    from llama_cpp.llama_grammar import LlamaGrammar

    return LlamaGrammar.from_string(gbnf, verbose=False)

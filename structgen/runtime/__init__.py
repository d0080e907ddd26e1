"""Typed wrappers around llama.cpp that free what they allocate. No other package imports llama_cpp or ctypes."""

from structgen.runtime.context import Context, Feed
from structgen.runtime.high_level import is_llama, llama_grammar
from structgen.runtime.openmp import release_idle_threads
from structgen.runtime.tokenizer import Tokenizer
from structgen.runtime.weights import Weights

__all__ = ["Context", "Feed", "Tokenizer", "Weights", "is_llama", "llama_grammar", "release_idle_threads"]

"""Find, download and convert models. Whatever a user names, the answer is the path of a whole GGUF file."""

from structgen.backends.llamacpp.hub.sources import DEFAULT_MODEL, FIRST_DEFAULT_MODEL, earlier_file, pull

__all__ = ["DEFAULT_MODEL", "FIRST_DEFAULT_MODEL", "earlier_file", "pull"]

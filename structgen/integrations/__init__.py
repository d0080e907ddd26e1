"""structgen inside other programs' loops."""

from structgen.integrations.llama import LogitsProcessor, StoppingCriteria

__all__ = ["LogitsProcessor", "StoppingCriteria"]

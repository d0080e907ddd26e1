"""What the adapters for vLLM and SGLang share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from structgen.constraints.schema.reading import WAY_OUT
from structgen.errors import OptionError
from structgen.masks import Vocabulary


def served_vocabulary(tokenizer: Any, end_tokens: Iterable[int | None]) -> Vocabulary:
    """The vocabulary of an engine that stops at `end_tokens`."""
    if tokenizer is None:
        raise OptionError("structgen needs the model's tokenizer, so skip_tokenizer_init cannot be set")
    if not (ends := sorted({token for token in end_tokens if token is not None})):
        raise OptionError("this model has no end token, so nothing could stop it after a valid output")
    return Vocabulary.from_transformers(tokenizer, end_tokens=ends)


def refusal(error: Exception) -> str:
    """The message for the engine's client, which cannot set `strict`, since nothing there validates an output."""
    return str(error).replace("".join(map(str, WAY_OUT)), "\nLeave it out of the schema, and validate the reply.")

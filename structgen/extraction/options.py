"""The options of an extraction."""

from __future__ import annotations

import difflib
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, TypeAlias, TypedDict

from structgen._internal.arguments import check_type
from structgen.candidates import check_locale
from structgen.documents.document import Document
from structgen.errors import Option, OptionError
from structgen.extraction.examples.example import Example
from structgen.extraction.learning.learned import Learned
from structgen.requests import Options
from structgen.requests.backend import Backend, settings_for
from structgen.requests.options import Settings
from structgen.sampling import Processor, Sampling

Examples: TypeAlias = Iterable[tuple[str | Document, object] | Example] | str | os.PathLike[str] | Learned


class ExtractOptions(TypedDict, total=False):
    """The keyword arguments of `Model.extract`, `extract_many` and `learn`, and of `extract_files` and `evaluate`.

    Those without a description here are as in `Options`.
    """

    verbatim: bool
    """By default every value must come from the text. `False` frees each field that is not marked `Verbatim`."""
    locale: str | None
    """Such as "en_GB". It settles `03/04/2026`, `1.234` and `$` where the rest of the text does not."""
    today: date | None
    """The day that "tomorrow" counts from. An email's own date serves too. The clock is never used."""
    instructions: str | None
    """More for the model to know. It reads them after the list of fields."""
    examples: Examples | None
    """Labels to learn from: pairs of a text or a `Document` and its value, a file of labels, or a `Learned`."""
    chunk_tokens: int | None
    """The most tokens of text to read at once. By default, about half of the context's free room.

    A longer text is cut into overlapping passages. A single value is sought in the likeliest passages first, and a list
    in all of them. A value that is longer than the overlap, about 100 tokens, may be cut.
    """
    max_tokens: int | None
    """The most that the model may write for a free field or a whole record. Values that it chooses do not count."""
    time_limit: float | None
    """Seconds for each passage of the text."""
    cancel: threading.Event | None
    sampling: Sampling | None
    """With sampling, the model writes the whole record and is not asked field by field. That is less accurate."""
    logits_processors: Iterable[Processor] | None
    think: bool | None
    """Off by default. A model that reasons also writes the whole record, as with `sampling`."""
    max_reasoning_tokens: int | None
    rewinds: int | None
    cache: bool | None
    draft: bool | None
    slot: int | None


_OWN = ExtractOptions.__annotations__.keys() - Options.__annotations__.keys()


def generation_settings(options: Mapping[str, Any], backend: Backend) -> Settings:
    """The settings of each request. A model reasons only if it is asked to."""
    given = {name: value for name, value in options.items() if name not in _OWN and value is not None}
    for name in given.keys() & Options.__annotations__.keys() - ExtractOptions.__annotations__.keys():
        raise OptionError(Option(name), " does not apply to extraction, which writes its own prompt and ends by itself")
    for name in options.keys() - Options.__annotations__.keys() - _OWN:
        for close in difflib.get_close_matches(name, _OWN, n=1, cutoff=0.8):
            raise OptionError(f"there is no option {name}. Did you mean {close}?", option=name)
    return replace(settings_for(backend, {"think": False, "logprobs": 0} | given), given=frozenset(given))


def grounding_options(options: Mapping[str, Any]) -> tuple[bool, str | None, date | None]:
    """`verbatim`, `locale` and `today`, checked."""
    verbatim, locale, today = (options.get(name) for name in ("verbatim", "locale", "today"))
    return (
        verbatim is None or check_type("verbatim", verbatim, bool),
        None if locale is None else check_locale(locale),
        None if today is None else check_type("today", today, date),
    )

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
    """The keyword arguments of `Model.extract` and `Model.extract_many`.

    Every value comes from the text, unless its field is marked `Free` or `verbatim` is false. `locale`, such as
    "en_GB", settles the dates and numbers that the text leaves in doubt, and "tomorrow" counts from `today`.
    `instructions` are words for the model. `examples` are labelled documents to learn from: pairs of a text or a
    `Document` and its value, the path of a file of labels, or what `Model.learn` made of those. A text of over
    `chunk_tokens` is read in parts, as is a long one.

    The others are as in `Options`, but `time_limit` applies to each part, `max_tokens` only to what the model writes
    and not to what it chooses, and `think` is off by default.
    """

    verbatim: bool
    locale: str | None
    today: date | None
    instructions: str | None
    examples: Examples | None
    chunk_tokens: int | None
    max_tokens: int | None
    time_limit: float | None
    cancel: threading.Event | None
    sampling: Sampling | None
    logits_processors: Iterable[Processor] | None
    think: bool | None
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

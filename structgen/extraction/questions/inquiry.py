"""The questions about one passage, and the options that they turn up."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from structgen.candidates import Kind
from structgen.chat.messages import Message
from structgen.extraction.forms import Field, Keys
from structgen.extraction.passage import Offer, Passage
from structgen.extraction.questions.cues import Cues
from structgen.extraction.values import Span
from structgen.requests.answers import Asker


@dataclass(frozen=True)
class Proposal:
    """A possible value. Its `odds` are the logarithm of how much likelier it is than no value at all.

    `span` is in the document, and `words` are what the model was shown. A `weight` below 1 says that the words can be
    read in other ways too.
    """

    json: str
    odds: float
    span: Span | None = None
    words: str = ""
    weight: float = 1.0


@dataclass
class Inquiry:
    """`names_prompt` gives the prompt under which several lists of names are asked for at once.

    `prior` is added to the odds of each item of a list. If there are `excerpts`, the model is shown only those.
    On a second look, which a validator has asked for, less likely values are scored too.
    `passed_over` has, by a field's key, what was left out of its list. One without JSON stands for any further item.
    """

    asker: Asker
    passage: Passage
    names_prompt: Callable[[str], list[Message]]
    prior: float = 0.0
    excerpts: list[Span] | None = None
    is_second_look: bool = False
    passed_over: dict[str, list[Proposal]] = field(default_factory=dict)

    @cached_property
    def cues(self) -> Cues:
        return Cues(self.passage)

    def offers(self, one: Field, kind: Kind) -> list[Offer]:
        """A span that fits several of a field's blanks is spelled for the first."""
        found: dict[Span, list[Offer]] = {}
        for blank in (blank for blank in one.blanks if blank.kind == kind):
            offers = self.passage.offers(blank)
            found = {span: list(same) for span, same in groupby(offers, key=lambda offer: offer.span)} | found
        return [offer for span in sorted(found) for offer in found[span]]

    def pass_over(self, key: str, options: Sequence[Proposal]) -> None:
        self.passed_over.setdefault(key, []).extend(options)

    def folded(self, option: Proposal) -> Span:
        assert option.span
        return self.passage.position(option.span[0]), self.passage.position(option.span[1])


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def member(keys: Keys, siblings: Sequence[tuple[str, str]] = ()) -> str:
    """JSON up to the value at `keys`, as if that came first but for `siblings`, which are keys and their JSON."""
    earlier = "".join(f"{quoted(key)}: {value}, " for key, value in siblings)
    return "".join(f"{{{'' if index else earlier}{quoted(key)}: " for index, key in enumerate(keys))

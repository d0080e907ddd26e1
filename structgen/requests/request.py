"""What a backend is asked to do: write an output, or score continuations."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from structgen.chat import Prompt
from structgen.constraints.grammar import Grammar
from structgen.constraints.outputs import FREE_TEXT, compile_output
from structgen.constraints.schema.options import Whitespace
from structgen.masks import Vocabulary
from structgen.requests.describing import describe
from structgen.requests.options import Settings
from structgen.requests.result import Usage
from structgen.sampling import offset_seed
from structgen.sampling.samplers import Logits

T = TypeVar("T")

# A raw prompt may also be a list of texts and token ids.
AnyPrompt: TypeAlias = Prompt | Sequence[str | int]


@dataclass(frozen=True)
class Request:
    """Asks for a text of `grammar` in answer to `prompt`. `instructions` join the system message.

    `prefill` holds the text's first tokens, if they are settled. They have no `logprobs` in the result. `vocabulary` is
    a copy of the backend's own, for a grammar whose masks are not worth keeping in that one's cache.

    A backend that shows no logits calls `cut_short` now and then with the text so far. If that returns a whole text,
    the writing ends with it, as at a limit. Such a request is not streamed.
    """

    prompt: AnyPrompt
    settings: Settings = field(default_factory=Settings)
    grammar: Grammar = FREE_TEXT
    instructions: str = ""
    prefill: Sequence[int] = ()
    vocabulary: Vocabulary | None = None
    cut_short: Callable[[str], str | None] | None = None

    @classmethod
    def of(cls, prompt: AnyPrompt, output: object, settings: Settings, whitespace: Whitespace) -> Request:
        """Compiles a user's `output`, and describes its schema to the model if the settings say so."""
        if settings.continue_final_message and whitespace == "auto":
            whitespace = "flexible"  # Whoever began the message has chosen its layout.
        grammar = FREE_TEXT if output is None else compile_output(output, whitespace=whitespace)
        schema = grammar.schema if settings.describe else None
        return cls(prompt, settings, grammar, "" if schema is None else describe(schema, bool(settings.tools)))

    def reseeded(self, offset: int) -> Request:
        """One of several like requests: number `offset` uses the seed plus `offset`."""
        return replace(self, settings=replace(self.settings, sampling=offset_seed(self.settings.sampling, offset)))


@dataclass(frozen=True)
class ScoreRequest:
    """Asks how likely the model finds each of `continuations`, with no mask. Each is a text or a list of token ids.

    They follow the prompt and the prefill of `prefix`. With `to_end`, the end of the turn is one more token of each.
    """

    prefix: Request
    continuations: Sequence[str | Sequence[int]]
    to_end: bool = False


class Score(NamedTuple):
    """One continuation's tokens, and the log-probability of each.

    A text is cut into tokens together with the prompt. If one text changes the prompt's last tokens, all scores start
    there, so that they can be compared.
    """

    tokens: tuple[int, ...]
    logprobs: list[float]


class Scores(NamedTuple):
    """A score for each continuation. After "length", the tokens that the time limit left unscored have -inf."""

    scores: list[Score]
    usage: Usage
    finish_reason: Literal["stop", "length"]


class Probe(NamedTuple):
    """Tokens that follow a prompt. The model's opinion is wanted after each of the last `outputs` of them."""

    tokens: Sequence[int]
    outputs: int = 1


@dataclass(frozen=True)
class ProbeRequest:
    """Asks how likely each of the `watched` tokens is to come next, with no mask, at each output of `probes`.

    They follow the prompt of `prefix`. An empty probe asks what follows the prompt itself.
    """

    prefix: Request
    probes: Sequence[Probe]
    watched: Sequence[int]


class Probed(NamedTuple):
    """For each probe, a row of log-probabilities for each output. Those that the time limit left unread are -inf."""

    logprobs: list[Logits]
    usage: Usage
    finish_reason: Literal["stop", "length"]


# Requests that depend on one another. Each is sent its `Result`, `Scores` or `Probed`, or has its error thrown in.
Steps: TypeAlias = Generator[Request | ScoreRequest | ProbeRequest, Any, T]

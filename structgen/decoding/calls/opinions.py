"""Questions to the model beside its turn. Each is also put with a request that says nothing, to measure its bias."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from structgen.chat.messages import Message, as_messages, with_last_user_turn
from structgen.decoding import scoring
from structgen.decoding.job import Meter, Overdue, Read, Work
from structgen.decoding.prompts import Prompter
from structgen.errors import PromptError
from structgen.masks import Tokenizer
from structgen.requests import Request, Settings
from structgen.sampling.samplers import log_softmax
from structgen.tools import Tool

MOST_BIAS = 5.0  # in log-probability. A model that is surer than this of a tool is never overruled.
_NOTHING = "N/A"
_EXCERPT = 500  # characters
_RULE = "Answer Yes or No."
_QUESTION = "Function: {name}. {description}\nRequest: {request}\nDoes the function do what the request asks?"
_MISSING = "Error: the user has not said what {keys} should be. Ask the user for it."


class Opinions:
    """For one request. A question raises `PromptError` if the context has no room for it, or `Overdue`."""

    def __init__(self, request: Request, prompter: Prompter, tokenizer: Tokenizer) -> None:
        self._request, self._prompter, self._tokenizer = request, prompter, tokenizer
        prompt: Any = request.prompt
        self.messages = as_messages(prompt)
        # These requests keep to the tools that the prompt shows, so that they start as it does.
        self.tools = {tool.name: tool for tool in prompter.shown_tools(self.messages, request.settings)}

    def on_names(self, prompt: list[int], head: list[int], names: Sequence[tuple[int, ...]]) -> Work[list[float]]:
        """The log-probability of each of `names` after `head`, less what the tool's place or name alone earns it."""
        asked = yield from likelihoods(prompt + head, names, self._prompter.context_size)
        neutral = self._prompt(with_last_user_turn(self.messages, _NOTHING))
        [unasked] = yield from self._aside([neutral + head], names, back_to=prompt + head)
        bias = np.maximum(log_softmax(np.array(unasked)), -MOST_BIAS)
        return list(map(float, log_softmax(np.array(asked) - bias)))

    def on_fit(self, tool: Tool, back_to: list[int]) -> Work[float]:
        """The log-odds that `tool` does what the user asks. A short reply is read with the request before it."""
        asks = [message["content"] for message in self.messages if message["role"] == "user"]
        words = [tuple(self._tokenizer.encode_continuation(word)[:1]) for word in (b"Yes", b"No")]
        prompts = [self._question(tool, request) for request in (_NOTHING, " ".join(asks[-2:])[-_EXCERPT:])]
        unasked, asked = yield from self._aside(prompts, words, back_to)
        return (asked[0] - asked[1]) - (unasked[0] - unasked[1])

    def asking_for(self, name: str, keys: Sequence[str]) -> list[int] | None:
        """A prompt in which the call has failed for lack of these arguments, so the model asks in its own words."""
        call = {"role": "assistant", "content": "", "tool_calls": [{"name": name, "arguments": {}}]}
        result = {"role": "tool", "content": _MISSING.format(keys=" and ".join(dict.fromkeys(keys)))}
        with suppress(PromptError):
            return self._prompt([*self.messages, call, result])
        return None

    def _question(self, tool: Tool, request: str) -> list[int]:
        question = _QUESTION.format(name=tool.name, description=tool.description[:_EXCERPT], request=request)
        messages = [{"role": "system", "content": _RULE}, {"role": "user", "content": question}]
        return self._prompter.open(Request(messages, Settings(think=False))).prompts[0]

    def _prompt(self, messages: list[Message]) -> list[int]:
        return self._prompter.open(replace(self._request, prompt=messages, settings=self._settings)).prompts[0]

    @cached_property
    def _settings(self) -> Settings:
        settings, tools = self._request.settings, tuple(self.tools.values())
        return replace(settings, tools=tools, max_tools=len(tools), think=False)

    def _aside(
        self, prompts: list[list[int]], ends: Sequence[tuple[int, ...]], back_to: list[int]
    ) -> Work[list[list[float]]]:
        """The scores of `ends` after each of `prompts`. Meanwhile an idle slot keeps what the turn has read."""
        yield [Read(prompts[0][:-1], 0, is_switch=True)]
        scores = []
        for prompt in prompts:
            scores.append((yield from likelihoods(prompt, ends, self._prompter.context_size)))
        yield [Read(back_to[:-1], 0, is_switch=True)]
        return scores


def likelihoods(prompt: list[int], ends: Sequence[tuple[int, ...]], n_ctx: int) -> Work[list[float]]:
    """The log-probability of each of `ends` after `prompt`."""
    if len(prompt) + max(map(len, ends)) > n_ctx:
        raise PromptError("the context has no room for a question")
    scored = yield from scoring.score(prompt, [*ends], (), Meter(), 0)
    if scored.finish_reason == "length":
        raise Overdue
    return [sum(score.logprobs) for score in scored.scores]

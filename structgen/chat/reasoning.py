"""The blocks that models reason in before they answer, and how a chat template gives its own away."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Effort: TypeAlias = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
NO_EFFORTS = EFFORTS[:2]

# What a template is given, so that the markup around them can be read from what it renders.
THOUGHT, ANSWER = "Probes the thought", "Probes the answer"

_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\n]+\]")


@dataclass(frozen=True)
class ReasoningFormat:
    """A block runs from `opener` to `closer`, and `bridge` leads on to the answer.

    `padding` is the white space that the model was trained to write before and after its reasoning, inside the block.
    `bypass` leads to the answer when there is no block. `end` follows the answer, before the end of the turn.
    """

    opener: str
    closer: str
    bridge: str = ""
    padding: tuple[str, str] = ("", "")
    bypass: str = ""
    end: str = ""

    @property
    def opening(self) -> str:
        return self.opener + self.padding[0]

    @property
    def closing(self) -> str:
        return self.padding[1] + self.closer + self.bridge

    def is_open(self, prompt: str) -> bool:
        """Whether a rendered prompt ends by opening the block."""
        return prompt.rstrip().endswith(self.opener.strip())

    def is_closed(self, prompt: str) -> bool:
        """Whether a rendered prompt ends by closing or passing the block, as templates do to switch reasoning off."""
        return self._rest_of_bridge(prompt) is not None or bool(self.bypass and prompt.endswith(self.bypass))

    def way_to_answer(self, prompt: str) -> str:
        """What a rendered prompt lacks for the answer to begin, without any reasoning."""
        if self.is_open(prompt):
            return self.closing
        return (self._rest_of_bridge(prompt) or "") if self.is_closed(prompt) else self.bypass

    def _rest_of_bridge(self, prompt: str) -> str | None:
        """The markup that is still to come, if the prompt ends with the closer and a part of the bridge."""
        before, closer, after = prompt.rpartition(self.closer)
        is_channel = self.bypass and self.bridge.strip()  # Then its closer also ends the user's turn.
        if not closer or not self.bridge.strip().startswith(after.strip()) or (is_channel and not self.is_open(before)):
            return None
        return self.bridge.strip().removeprefix(after.strip())


_LINES = ("\n", "\n")
_FINAL = "<|channel|>final<|message|>"
# For templates that render no thought, by a text that their source holds. Some only strip a thought from earlier turns.
_NAMED = {
    **dict.fromkeys(("<think>", "</think>"), ReasoningFormat("<think>", "</think>", "\n\n", _LINES)),
    "<seed:think>": ReasoningFormat("<seed:think>", "</seed:think>"),
    "[THINK]": ReasoningFormat("[THINK]", "[/THINK]"),
    "<|START_THINKING|>": ReasoningFormat(
        "<|START_THINKING|>", "<|END_THINKING|>", "<|START_RESPONSE|>", end="<|END_RESPONSE|>"
    ),
    "<|channel>thought": ReasoningFormat("<|channel>thought", "<channel|>", "", _LINES),
    "<|inner_prefix|>": ReasoningFormat("<|inner_prefix|>", "<|inner_suffix|>"),
    "[BEGIN FINAL RESPONSE]": ReasoningFormat(
        "Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]", "\n", _LINES, end="\n[END FINAL RESPONSE]"
    ),
    "<|channel|>analysis<|message|>": ReasoningFormat(
        "<|channel|>analysis<|message|>", "<|end|>", f"<|start|>assistant{_FINAL}", bypass=_FINAL
    ),
}

# For a model that was not trained on any block.
ASKED = ReasoningFormat("Let me think step by step.", "Final answer:", "\n", _LINES)
REQUEST = f'First reason step by step. Then write "{ASKED.closer}" and give the answer.'


def named_format(template: str) -> ReasoningFormat | None:
    """The well-known block that a chat template's source names."""
    return next((form for sign, form in _NAMED.items() if sign in template), None)


def learned_format(with_thought: str, without: str, prompts: tuple[str, str]) -> ReasoningFormat | None:
    """The block that a template shows. Each text is what it renders after a user's words.

    The first two are an assistant's turn with `ANSWER`, with and without `THOUGHT`. `prompts` are where the assistant
    is to speak, by default and with reasoning switched on.
    """
    start, _, rest = with_thought.partition(THOUGHT)
    between, has_answer, after = rest.partition(ANSWER)
    if not has_answer or not all(prompts) or not (closer := _TAG.match(between.lstrip())):
        return None
    before, _, bridge = between.partition(closer[0])
    end = tag[0] if bridge.strip() and (tag := _TAG.match(after)) else ""  # What markup opens, markup closes.

    def form(opening: str, closer: str = closer[0], bypass: str = "") -> ReasoningFormat:
        opener = opening.rstrip()
        return ReasoningFormat(opener, closer, bridge, (opening[len(opener) :], before), bypass, end)

    for prompt in prompts:
        if start.startswith(prompt) and (opening := start[len(prompt) :]).strip():  # The model opens the block.
            lead = without.partition(ANSWER)[0]
            bypass = lead[len(prompt) :] if lead.startswith(prompt) else ""
            # An empty block is no way past the block.
            return form(opening, bypass=bypass if bypass.strip() and opening.strip() not in bypass else "")
    prompt = prompts[1]
    if prompt.startswith(start) and (extra := prompt[len(start) :]).strip() and closer[0] not in extra:
        return form(extra)  # The prompt opens it in words that earlier turns go without.
    # The prompt opens it, with the fewest tags that stand nowhere else in a turn.
    openings = (start[tag.start() :] for tag in reversed(list(_TAG.finditer(start))))
    if not (opening := next((text for text in openings if with_thought.count(text.rstrip()) == 1), "")):
        return None
    # Each reasoning effort may have a tag of its own.
    other = prompt.removeprefix(start.removesuffix(opening))
    if closer[0] == _closing_tag(opening) and _TAG.fullmatch(other.rstrip()) and not other.startswith("</"):
        return form(other, _closing_tag(other))
    return form(opening)


def _closing_tag(opening: str) -> str:
    return f"{opening[0]}/{opening[1:].rstrip()}"

"""The blocks that models reason in before they answer."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ReasoningFormat:
    """A block runs from `opener` to `closer`, and `bridge` leads on to the answer.

    `padding` is what the model was trained to write inside the block, on each side of its reasoning.
    `bypass` leads to the answer when there is no block.
    """

    opener: str
    closer: str
    bridge: str = ""
    padding: str = ""
    bypass: str = ""

    def is_open(self, prompt: str) -> bool:
        """Whether a rendered prompt ends by opening the block."""
        return prompt.rstrip().endswith(self.opener)

    def is_closed(self, prompt: str) -> bool:
        """Whether a rendered prompt ends by closing the block, as templates do to switch reasoning off."""
        return prompt.rstrip().endswith(self.closer)


_FINAL = "<|channel|>final<|message|>"
_FORMATS = (
    ReasoningFormat("<think>", "</think>", "\n\n", "\n"),
    ReasoningFormat("<seed:think>", "</seed:think>"),
    ReasoningFormat("[THINK]", "[/THINK]"),
    ReasoningFormat("<|START_THINKING|>", "<|END_THINKING|>", "<|START_RESPONSE|>"),
    ReasoningFormat("<|channel>thought", "<channel|>", "", "\n"),
    ReasoningFormat("<|channel|>analysis<|message|>", "<|end|>", f"<|start|>assistant{_FINAL}", bypass=_FINAL),
)

# For a model that was not trained on any block.
ASKED = ReasoningFormat("Let me think step by step.", "Final answer:", "\n", "\n")
REQUEST = f'First reason step by step. Then write "{ASKED.closer}" and give the answer.'


def native_format(template: str) -> ReasoningFormat | None:
    """The block that a chat template's source shows its model to use."""
    # Some templates name only the closer, to strip the reasoning from earlier turns. `<|end|>` has other uses.
    named = (form for form in _FORMATS if form.opener in template or ("/" in form.closer and form.closer in template))
    return next(named, None)

"""Sampling a refused string, number or literal again, with what was tried banned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from structgen._internal.json_spans import JsonSpan
from structgen.decoding.rewind.refused import RefusedOutput
from structgen.decoding.writer import Step

_FORKS_PER_VALUE = 16


@dataclass(eq=False)
class Fork:
    """A point where a token was sampled. `refused` holds what followed it, as far as the end of the refused value."""

    steps: list[Step]
    lead: int  # How many bytes of punctuation stand before the value's own.
    tried: set[int] = field(default_factory=set)
    refused: set[bytes] = field(default_factory=set)

    def bans(self, token: int, piece: bytes, is_strict: bool) -> bool:
        """Strictly, a token is banned if it even sets out to write a refused text, cut in another way."""
        if piece == b" " and token not in self.tried and any(text.startswith(b"-") for text in self.refused):
            return False  # A space is one token with a minus, but not with a digit.
        piece = piece.lstrip()
        if token in self.tried or not piece:
            return True
        return is_strict and any(
            piece.startswith(text) or (text.startswith(piece) and len(piece) > self.lead) for text in self.refused
        )


class Forks:
    """The forks within each refused value, kept under the text before that value."""

    def __init__(self) -> None:
        self._known: dict[bytes, dict[tuple[int, ...], Fork]] = {}

    def resample(self, output: RefusedOutput, leaf: JsonSpan, turn: int, others: Sequence[bytes] = ()) -> bool:
        """Goes back to the first token of `leaf` that has an alternative. `others` are texts to avoid as well."""
        known = self._known.setdefault(output.data[: leaf.start], {})
        forks = [_fork(known, output, leaf, index, others) for index in _sampled_steps(output, leaf)]
        if leaf.is_number and turn % 2:
            forks.reverse()  # A model holds on to a number's last digits whatever its first, so the ends take turns.
        # Earlier attempts' forks reach the values that start like a refused one.
        forks += [fork for fork in known.values() if fork not in forks]
        writer, pieces = output.writer, output.writer.state.tokenizer.pieces
        for is_strict in True, False:
            for fork in forks:
                writer.restore(fork.steps)
                allowed = writer.mask.allowed()
                banned = [token for token in allowed if fork.bans(token, pieces[token], is_strict)]
                if len(banned) < len(allowed):
                    writer.restore(fork.steps, banned)
                    return True
        return False


def _sampled_steps(output: RefusedOutput, leaf: JsonSpan) -> list[int]:
    steps = range(output.step_at(_content_start(leaf)), output.step_at(leaf.end - 1) + 1)
    return [index for index in steps if not output.steps[index].forced][:_FORKS_PER_VALUE]


def _fork(
    known: dict[tuple[int, ...], Fork], output: RefusedOutput, leaf: JsonSpan, index: int, others: Sequence[bytes]
) -> Fork:
    steps, start = output.steps[:index], output.starts[index]
    lead = len(output.data[start : _content_start(leaf)].lstrip())
    fork = known.setdefault(tuple(step.token for step in steps), Fork(steps, lead))
    fork.tried.add(output.steps[index].token)
    # At most one of these is not empty: the fork lies either before the value or within it.
    before, written = output.data[start : leaf.start], output.data[leaf.start : start]
    texts = [text.removeprefix(written) for text in (output.text(leaf), *others) if text.startswith(written)]
    fork.refused.update(filter(None, ((before + text).lstrip() for text in texts)))
    return fork


def _content_start(leaf: JsonSpan) -> int:
    """A string's opening quote is no choice."""
    return leaf.start + (leaf.opener == b'"')

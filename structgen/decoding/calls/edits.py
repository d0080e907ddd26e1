"""Changes to a turn that is being written. One that the masks or the budget refuse leaves it as it was."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from structgen.decoding.calls.values import WrittenTurn
from structgen.decoding.job import Work
from structgen.decoding.writer import Step, Writer

_TRIAL_TOKENS = 96


class TurnEditor(WrittenTurn):
    """Every change starts from the turn as it stood when this was made."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer)
        self._writer, self._tokenizer = writer, writer.state.tokenizer

    def spellings(self, start: int, texts: Sequence[bytes]) -> tuple[list[int], list[tuple[int, ...]]]:
        """The tokens that lie wholly before `start`, and for each text those that would then put it there."""
        index = self.step_at(start)
        lead = self.data[self.offsets[index] : start]
        tails = [tuple(self._tokenizer.encode_continuation(lead + text)) for text in texts]
        return [step.token for step in self.steps[:index]], tails

    def write(self, start: int, text: bytes, chance: float = 1.0) -> bool:
        """Puts `text` in the place of all from `start` on. The model is to seem that sure of it."""
        kept, [tokens] = self.spellings(start, [text])
        return self._follow(len(kept), self._forced(tokens, chance))

    def end_at(self, offset: int) -> bool:
        """Closes the turn after its first `offset` bytes."""
        if not self.write(offset, b""):
            return False
        self._writer.follow(self._forced(self._writer.closing))
        return True

    def trial(self, index: int, token: int, chance: float, is_over: Callable[[], bool]) -> Work[bool]:
        """Writes `token` as step `index`, and lets the model go on until the trial `is_over`. Says whether it did."""
        step = Step(token, self._tokenizer.spelled(token), forced=False, chance=chance)
        return self._follow(index, [step]) and (yield from self.go_on(is_over))

    def go_on(self, is_over: Callable[[], bool]) -> Work[bool]:
        for _ in range(_TRIAL_TOKENS):
            if is_over():
                return True
            if (yield from self._writer.advance()):
                break
        return False

    def undo(self) -> None:
        self._writer.restore(self.steps)

    def _forced(self, tokens: Sequence[int], chance: float = 1.0) -> list[Step]:
        return [Step(token, self._tokenizer.spelled(token), forced=True, chance=chance) for token in tokens]

    def _follow(self, kept: int, steps: list[Step]) -> bool:
        self._writer.restore(self.steps[:kept])
        self._writer.follow(steps)
        if not (is_whole := len(self._writer.steps) == kept + len(steps)):
            self.undo()
        return is_whole

"""Writes one stretch of text under one grammar, a token at a time."""

from __future__ import annotations

import dataclasses
from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from structgen.constraints.grammar import Grammar, from_node, root_of
from structgen.constraints.ir.nodes import Literal, sequence
from structgen.decoding.drafts import Drafter, Drafts
from structgen.decoding.job import Meter, Overdue, Read, Work
from structgen.decoding.mask import Mask
from structgen.decoding.picker import Picker, Rivals, measure, weigh
from structgen.masks import Tokenizer, Vocabulary
from structgen.requests.options import Settings
from structgen.requests.result import TokenLogprob
from structgen.sampling import Stops, StopScanner, samplers
from structgen.sampling.samplers import Logits


class Ending(Enum):
    """Why a writer stopped. After the first three, its text is valid."""

    COMPLETE = "the model finished"
    BUDGET = "the token limit was reached"
    TIME = "the time limit was reached"
    STOP_TEXT = "a stop string or pattern matched"
    STOP_TOKEN = "a stop token was written"
    CRITERION = "a stopping criterion fired"


@dataclass(frozen=True, slots=True)
class Step:
    """A written token. `piece` is what it added to the output, which leaves out any of the prompt that it respelled.

    If the writer `weighs`, `chance` is its probability among the best allowed tokens, and `rivals` are the others.
    """

    token: int
    piece: bytes
    forced: bool
    logprob: TokenLogprob | None = None
    chance: float = 1.0
    rivals: Rivals = ()


@dataclass(frozen=True)
class RequestState:
    """What the writers of one request share. If it `narrows`, a row's logits are read only for allowed tokens."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    n_ctx: int
    settings: Settings
    picker: Picker
    drafts: Drafts | None
    meter: Meter
    narrows: bool = False
    can_rewind: bool = True


class Writer:
    """Continues `prompts`: the prompt, and then the negative one if there is guidance.

    The invariant: `closing` leads from the steps so far to a valid end, and the budget covers both. So the output can
    always be closed, and nothing that a stream has shown need be taken back. `healed` is text that was cut from the end
    of the prompt, which the model writes again at no cost to the budget. Each of `stand_ins` is a token outside
    the grammar, and one inside that takes its logit where that is the higher.
    """

    def __init__(
        self,
        state: RequestState,
        prompts: list[list[int]],
        grammar: Grammar,
        stops: Stops,
        budget: int,
        healed: str = "",
        stand_ins: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.state = state
        self.prompts = prompts
        self.budget = budget
        if healed:
            grammar = from_node(sequence([Literal(healed), root_of(grammar)]))
        self.mask = Mask(grammar, state.vocabulary, stops.tokens)
        self.steps: list[Step] = []
        self.weighs = False
        self.last_rivals: Rivals = ()  # Those of the last token picked, even of one that ended the text.
        self._stops, self._stand_ins = stops, stand_ins
        self._healed = healed.encode()
        self._drafter = state.drafts and Drafter(state.drafts)
        self.restore([])

    def restore(self, steps: Iterable[Step], banned: Iterable[int] = ()) -> None:
        """Starts again from `steps`, which this writer once wrote. If any tokens are `banned`, the next is sampled."""
        self.mask.matcher.rollback(len(self.steps))
        self.steps, self.scanner = [], StopScanner(self._stops)
        self.data, self.offsets = bytearray(), [0]  # The steps' bytes, and where each step starts or the last ends.
        self.closed_from: int | None = None
        self._tokens: list[int] = []
        self._history = array("q")  # The penalties read it at each step, and NumPy would have to convert a list.
        self._spent, self._unhealed = 0, len(self._healed)
        for step in steps:
            self.mask.matcher.consume(step.token)
            self._record(step)
        self.closing = self.mask.matcher.completion()
        self._banned = frozenset(banned)
        self._forced: deque[int] = deque()
        self._guessed: deque[Read] = deque()
        self._look_ahead()

    def follow(self, steps: Iterable[Step]) -> None:
        """Takes over another writer's `steps`, as far as the masks and the budget allow."""
        for step in steps:
            if not (self.mask.matcher.allows(step.token) and self._push(step)):
                break
        self.restore(self.steps)

    @property
    def is_jumping(self) -> bool:
        """Whether the next token needs no logits."""
        return bool(self._forced) and not self.state.settings.is_watched

    @property
    def shortest(self) -> int:
        """The budget that it takes to close the output now."""
        return self._spent + self._cost(self.closing)

    def advance(self) -> Work[Ending | None]:
        """Writes one token, or ends."""
        if self.scanner.match is not None:
            return Ending.STOP_TEXT
        self.last_rivals = ()
        if self.mask.must_end():
            return Ending.COMPLETE
        if self._spent >= self.budget:
            return self._close(Ending.BUDGET)
        if self.is_jumping:
            return self._write(self._step(self._forced.popleft(), forced=True))
        try:
            reads = yield from self._read()
        except Overdue:
            return self._close(Ending.TIME)
        ending = self._write(self._pick(reads))
        return ending or self._consult_criteria(reads[0].logits[0])

    def insert(self, data: bytes) -> bool:
        """Writes `data` as forced tokens. After a refusal, the writer must be restored."""
        tokens = self.state.tokenizer.encode_continuation(data)
        if self.state.tokenizer.decode(tokens) != data:
            return False
        self._forced.clear()
        written = all(self.mask.matcher.allows(token) and self._push(self._step(token, True)) for token in tokens)
        self._look_ahead()
        return written

    def _read(self) -> Work[list[Read]]:
        """The logits after each prompt and the steps so far. If those were guessed, the last call has given them."""
        reads = [Read(prompt + self._tokens) for prompt in self.prompts]
        first, meter = reads[0], self.state.meter
        if self._guessed and self._guessed[0].tokens == first.tokens:
            meter.accepted_tokens += 1
            return [self._guessed.popleft()]
        self._guessed.clear()
        first.candidates = self._candidates()
        if self._drafter:
            first.guesses = self._drafter.guesses(first.tokens, self.mask.matcher, self._candidates)
        yield reads
        tokens = first.tokens
        for guess, row in zip(first.guesses, first.logits[1:], strict=False):
            self._guessed.append(Read(tokens := tokens + guess.tokens, logits=[row]))
            meter.drafted_tokens += 1
        return reads

    def _candidates(self) -> list[int] | None:
        return self.mask.few() if self.state.narrows and not self._stand_ins else None

    def _row(self, read: Read) -> Logits:
        row = read.logits[0].copy() if self._stand_ins else read.logits[0]
        for wanted, allowed in self._stand_ins:
            row[allowed] = max(row[allowed], row[wanted])
        return row

    def _pick(self, reads: list[Read]) -> Step:
        rows = [self._row(read) for read in reads]
        forced = self._forced.popleft() if self._forced else None
        token = self.state.picker.pick(
            rows, self.mask, tokens=reads[0].tokens, history=self._history, banned=self._banned, forced=forced
        )
        self._banned = frozenset()
        if self._drafter:
            self._drafter.learn(reads[0].tokens, self.mask.matcher, token)
        if token != forced:
            self._forced.clear()
        step = self._step(token, forced=token == forced, logits=rows[0])
        if not self.weighs or step.forced:
            return step
        chance, self.last_rivals = weigh(rows[0], self.mask, token)
        return dataclasses.replace(step, chance=chance, rivals=self.last_rivals)

    def _step(self, token: int, forced: bool, logits: Logits | None = None) -> Step:
        tokenizer, top = self.state.tokenizer, self.state.settings.logprobs
        piece = tokenizer.spelled(token)[self._unhealed :]
        if self.state.settings.raw_logprobs and logits is not None:
            raw = float(samplers.log_softmax(logits)[token])
            return Step(token, piece, forced, TokenLogprob(token=token, piece=piece, logprob=raw, forced=forced))
        if top is None:
            return Step(token, piece, forced)
        if forced or logits is None:
            return Step(token, piece, forced, TokenLogprob(token=token, piece=piece, logprob=0.0, forced=True))
        respelled = self._healed[len(self._healed) - self._unhealed :]
        logprob = measure(logits, self.mask, token, top, lambda other: tokenizer.pieces[other].removeprefix(respelled))
        return Step(token, piece, forced, dataclasses.replace(logprob, piece=piece))

    def _write(self, step: Step) -> Ending | None:
        if step.token in self.state.tokenizer.end_tokens:
            return Ending.COMPLETE
        if step.token in self._stops.tokens and step.piece:
            return Ending.STOP_TOKEN
        if not self._push(step):
            return self._close(Ending.BUDGET)
        self._look_ahead()
        return None if self.scanner.match is None else Ending.STOP_TEXT

    def _push(self, step: Step) -> bool:
        """Adds a step, unless the budget would then fall short of a valid end."""
        matcher = self.mask.matcher
        matcher.consume(step.token)
        closing = matcher.completion()
        if self._spent + self._cost([step.token, *closing]) > self.budget:
            matcher.rollback(1)
            return False
        self.closing = closing
        self._record(step)
        return True

    def _record(self, step: Step) -> None:
        self._spent += self._cost([step.token])
        self._unhealed = max(0, self._unhealed - len(self.state.tokenizer.spelled(step.token)))
        self.steps.append(step)
        self.data += step.piece
        self.offsets.append(len(self.data))
        self._tokens.append(step.token)
        if not step.forced:
            self._history.append(step.token)
        self.scanner.feed(step.piece)

    def _look_ahead(self) -> None:
        # Forcing the healed text would cut it just as the prompt was cut.
        if not (self._forced or self._banned or self._unhealed):
            self._forced.extend(self.mask.matcher.forced_tokens())

    def _close(self, ending: Ending) -> Ending:
        self.closed_from = len(self.steps)
        for token in self.closing:
            self.mask.matcher.consume(token)
            self._record(self._step(token, forced=True))
        self.closing = []
        return ending if self.scanner.match is None else Ending.STOP_TEXT

    def _consult_criteria(self, logits: Logits) -> Ending | None:
        verdicts = [
            criterion(np.array(self.prompts[0] + self._tokens, dtype=np.intc), logits.astype(np.single))
            for criterion in self.state.settings.stopping_criteria
        ]
        return Ending.CRITERION if any(verdicts) else None

    def _cost(self, tokens: list[int]) -> int:
        """How many of `tokens`, if they came next, would reach past the healed text."""
        unhealed = self._unhealed
        for index, token in enumerate(tokens):
            if (unhealed := unhealed - len(self.state.tokenizer.spelled(token))) < 0:
                return len(tokens) - index
        return 0

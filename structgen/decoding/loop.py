"""The decode loop as a backend: it turns each request into a job for the engine."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from structgen.chat import Parts
from structgen.chat.calls import Turn, compile_turn
from structgen.constraints.outputs import FREE_TEXT
from structgen.decoding import bare_values, labels, scoring, snapshots
from structgen.decoding.cache import shared_length
from structgen.decoding.calls import CallingGeneration, Opinions
from structgen.decoding.context import Context
from structgen.decoding.drafts import Drafts
from structgen.decoding.engine import Engine
from structgen.decoding.generation import Generation
from structgen.decoding.job import Job, Meter, Overdue, Read, Work
from structgen.decoding.picker import Picker
from structgen.decoding.prompts import EncodedPrompt, Prompter, extended
from structgen.decoding.writer import RequestState
from structgen.errors import PromptError, StructgenError
from structgen.masks import Tokenizer, Vocabulary, vocabulary_of
from structgen.requests import (
    Activity,
    Backend,
    Capability,
    Probed,
    ProbeRequest,
    Request,
    Result,
    ScoreRequest,
    Scores,
    Settings,
    State,
    Steps,
)
from structgen.requests.backend import OnChunk, SlotUse, or_failure, wait

T = TypeVar("T")


class DecodeLoop(Backend):
    """Prompts are encoded and checked in the caller's thread, so that a slow or bad request holds up no other.

    Some models keep a `tool_template` apart from their chat template, for prompts with tools.
    """

    capabilities = frozenset(Capability)

    def __init__(
        self,
        name: str,
        tokenizer: Tokenizer,
        context: Context,
        n_parallel: int,
        chat_template: str | None,
        tool_template: str | None = None,
    ) -> None:
        self.name, self.n_ctx, self.n_parallel = name, context.size, n_parallel
        self._tokenizer, self._vocabulary = tokenizer, vocabulary_of(tokenizer)
        self._prompter = Prompter(tokenizer, chat_template, context.size, tool_template)
        self.chat_template = self._prompter.source
        self._engine = Engine(context, n_parallel)
        self._drafts = Drafts(tokenizer, self._engine.costs) if context.can_rewind else None

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    def submit(self, request: Request, on_chunk: OnChunk | None = None) -> Future[Result[Any]]:
        return self._engine.start(self._generation_job(request, on_chunk))

    def submit_all(self, requests: Iterable[Request]) -> list[Future[Result[Any]]]:
        """They enter the queue at once, so that a seeded batch is read in the same calls every time."""
        jobs: list[Job[Result[Any]]] = []

        def prepare(request: Request) -> Future[Result[Any]]:
            jobs.append(self._generation_job(request, None))
            jobs[-1].repeatable &= len(jobs) == 1  # One fresh start serves them all.
            return jobs[-1].outcome

        futures = [or_failure(prepare, request) for request in requests]
        if jobs:
            self._engine.submit(*jobs)
        return futures

    def score(self, request: ScoreRequest) -> Future[Scores]:
        prompt, meter = self._prompter.open(request.prefix), Meter()
        return self._engine.start(self._job(self._score(request, prompt, meter), request.prefix, prompt, meter))

    def chain(self, request: Request, steps: Steps[T]) -> Future[T]:
        prompt, meter = self._prompter.open(request), Meter()
        return self._engine.start(self._job(self._follow(steps, request, prompt, meter), request, prompt, meter))

    def count_tokens(self, request: Request | str) -> int:
        if isinstance(request, str):
            return len(self.tokenizer.encode([request]))
        prompt = self._prompter.open(request)
        return len(prompt.prompts[0]) + len(prompt.begun_tokens) + len(prompt.lead)

    def render(self, request: Request) -> Parts:
        if not (request.settings.continue_final_message or bare_values.as_field(request)):
            return self._prompter.render(request.prompt, request.settings, request.instructions)
        prompt = self._prompter.open(request)
        return [*prompt.parts, *prompt.begun_tokens, *(() if prompt.block else prompt.lead)]

    def slots(self) -> list[SlotUse]:
        return self._engine.slots()[: self.n_parallel]

    def save_state(self, request: Request | None, slot: int | None) -> State:
        if request is None:
            return self._run(snapshots.save_slot(self._engine.cache, self.name, slot))
        tokens = self._prompter.open(request).prompts[0]
        return self._run(snapshots.save_prompt(self._engine.cache, self.name, tokens), slot)

    def restore_state(self, state: State, slot: int | None) -> None:
        self._run(snapshots.restore(self._engine.cache, self.name, len(self.tokenizer), state), slot)

    def clear_cache(self, slot: int | None) -> int:
        return self._run(snapshots.clear(self._engine.cache, slot))

    def activity(self) -> Activity:
        return self._engine.activity()

    def close(self) -> None:
        self._engine.close()

    def _run(self, work: Work[T], slot: int | None = None) -> T:
        return wait(self._engine.start(Job(work, Settings(slot=slot))))

    def _job(self, work: Work[T], request: Request, prompt: EncodedPrompt, meter: Meter) -> Job[T]:
        """A subclass may give the job a tag for its context."""
        return Job(work, request.settings, meter)

    def _generation_job(self, request: Request, on_chunk: OnChunk | None) -> Job[Result[Any]]:
        prompt, meter = self._prompter.open(request), Meter()
        return self._job(self._generate(request, prompt, meter, on_chunk), request, prompt, meter)

    def _generate(
        self, request: Request, prompt: EncodedPrompt, meter: Meter, on_chunk: OnChunk | None = None
    ) -> Work[Result[Any]]:
        settings, vocabulary = request.settings, request.vocabulary or self.vocabulary
        drafts = self._drafts if settings.drafts else None
        reads_all = settings.logprobs is not None or settings.is_watched or settings.is_guided
        context = self._engine.cache.context
        narrows = context.uses_candidates and not reads_all
        state = RequestState(
            self.tokenizer,
            vocabulary,
            self.n_ctx,
            settings,
            Picker(settings),
            drafts,
            meter,
            narrows,
            context.can_rewind,
        )
        if settings.tools:
            opinions = None if settings.raw else Opinions(request, self._prompter, self.tokenizer)
            can_score = Capability.SCORES in self.capabilities
            return CallingGeneration(state, prompt, request, on_chunk, self._turn, opinions, can_score=can_score).run()
        generation = Generation(state, prompt, request, on_chunk)
        if not (Capability.SCORES in self.capabilities and labels.may_choose(request, prompt)):
            return generation.run()

        def by_label() -> Work[Result[Any]]:
            try:
                chosen = yield from self._follow(labels.with_label(request, self.tokenizer), request, prompt, meter)
            except PromptError:  # The longest label does not fit, but another may.
                chosen = request
            return (yield from Generation(state, prompt, chosen, on_chunk).run())

        return by_label()

    def _turn(self, request: Request) -> Turn:
        """The calls that the request allows, or an answer in its grammar."""
        settings, output = request.settings, None if request.grammar is FREE_TEXT else request.grammar
        dialect = self._prompter.dialect(settings.tool_format)
        return compile_turn(dialect.format, dialect.controls, settings.tools, settings.tool_choice, output)

    def _score(self, request: ScoreRequest, prompt: EncodedPrompt, meter: Meter) -> Work[Scores]:
        prefill = request.prefix.prefill
        parts = extended(prompt.parts, [*prefill])
        prefix = self._prompter.encode(parts) if prompt.healed else [*prompt.prompts[0], *prefill]
        texts = {
            it: self._prompter.encode(extended(parts, [it])) for it in request.continuations if isinstance(it, str)
        }
        start = min((shared_length(prefix, tokens) for tokens in texts.values()), default=len(prefix))
        if not start:  # A first token has no probability, so then the prompt's tokens must stay as they are.
            start, texts = len(prefix), {it: prefix + self.tokenizer.encode_continuation(it.encode()) for it in texts}
        rest = prefix[start:]
        tails = [tuple(texts[it][start:] if isinstance(it, str) else [*rest, *it]) for it in request.continuations]
        self._check_fits(start + max(map(len, tails), default=0))
        ends = self.tokenizer.end_tokens if request.to_end else ()
        return scoring.score(prefix[:start], tails, ends, meter, len(prefix) - len(prefill))

    def _probe(self, request: ProbeRequest, prompt: EncodedPrompt, meter: Meter) -> Work[Probed]:
        tokens = self._prompter.encode(prompt.parts) if prompt.healed else prompt.prompts[0]
        self._check_fits(len(tokens) + max((len(probe.tokens) for probe in request.probes), default=0))
        return scoring.probe(
            tokens, request.probes, request.watched, meter, can_rewind=self._engine.cache.context.can_rewind
        )

    def _check_fits(self, longest: int) -> None:
        if longest > self.n_ctx:
            reason = f"a continuation ends at token {longest:,}, beyond the context's {self.n_ctx:,}"
            raise PromptError(reason, code="context_length_exceeded")

    def _follow(self, steps: Steps[T], request: Request, prompt: EncodedPrompt, meter: Meter) -> Work[T]:
        try:
            step = next(steps)
            while True:
                try:
                    asked = step if isinstance(step, Request) else step.prefix
                    if asked.prompt is not request.prompt:
                        request, prompt = asked, self._prompter.open(asked)
                        with suppress(Overdue):
                            yield [Read(prompt.prompts[0][:-1] or prompt.prompts[0], 0, is_root=True, is_switch=True)]
                    if isinstance(step, ProbeRequest):
                        answer: Probed | Scores | Result[Any] = yield from self._probe(step, prompt, meter)
                    elif isinstance(step, ScoreRequest):
                        answer = yield from self._score(step, prompt, meter)
                    else:
                        answer = yield from self._generate(step, prompt, meter)
                except StructgenError as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(answer)
        except StopIteration as end:
            value: T = end.value
            return value

"""What the two ways to read a document share: by questions, and by writing whole records."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

from structgen.errors import InvalidOutputError, NoSpanError
from structgen.extraction.passage import Passage
from structgen.extraction.prompt import ExtractionPrompt
from structgen.extraction.values import RecordDraft, Tree, dumps
from structgen.requests import Backend, Probed, Request, Result
from structgen.requests.backend import wait

T = TypeVar("T")

Replies: TypeAlias = list[Probed | Result[Any]]


class Finding(NamedTuple):
    """A document's value, the draft that it was made of, and the backend's replies for each passage that was read."""

    tree: Tree
    draft: RecordDraft
    replies: list[Replies]


@dataclass(frozen=True)
class Assignment:
    """One document's passages. `request` has the settings and the output's own grammar.

    `weigh` turns the model's scores in a draft into probabilities, and may choose other values. A document that
    `is_familiar` is like one of the user's examples, so it is of the schema's kind.
    """

    backend: Backend
    request: Request
    prompt: ExtractionPrompt
    passages: Sequence[Passage]
    weigh: Callable[[RecordDraft], None]
    is_familiar: bool = False

    def about(self, text: str, *, is_bare: bool = False) -> Request:
        return replace(self.request, prompt=self.prompt.about(text, is_bare=is_bare))

    def is_valid(self, tree: Tree) -> bool:
        try:
            self.request.grammar.parse(dumps(tree))
        except InvalidOutputError:
            return False
        return True


class Reader(ABC):
    """Building one starts the work on the first passage, and `finding` sees it through."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self._started: deque[Future[Any]] = deque()

    @property
    def load(self) -> int:
        """How many slots' worth of work each of its passages is."""
        return 1

    @abstractmethod
    def draft(self) -> RecordDraft:
        """What the model finds, before it is weighed. Call either this or `finding`."""

    @abstractmethod
    def finding(self) -> Finding: ...

    def close(self) -> None:
        for work in self._started:
            work.cancel()

    def _results(self, works: Iterable[Future[T]]) -> Iterator[T]:
        """Of the work that has been started and then of `works`, of which only enough to fill a batch run ahead."""
        for work in works:
            self._started.append(work)
            if len(self._started) * self.load >= 2 * self.assignment.backend.n_parallel:
                yield wait(self._started.popleft())
        while self._started:
            yield wait(self._started.popleft())


def missing(pointers: Sequence[str], kind: str = "") -> NoSpanError:
    """`kind` is that of the schema's documents, if the text is none of those."""
    lead = f"the text is no {kind}, and" if kind else "the text"
    places = ", ".join(pointer or "the output" for pointer in pointers)
    return NoSpanError(
        f"{lead} gives no value for {places}, which {'are' if len(pointers) > 1 else 'is'} required. "
        "Allow null there, or mark it as free if the model may work it out."
    )

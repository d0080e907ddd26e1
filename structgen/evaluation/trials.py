"""Runs each model and set of options that is compared, over the same folds."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from structgen._internal.slow_steps import shown_if_slow
from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.documents.records import Record
from structgen.evaluation.scoring import TrialResult
from structgen.evaluation.selection import Labelled
from structgen.extraction import Learned
from structgen.extraction.examples.equality import text_key
from structgen.extraction.examples.example import Example
from structgen.model import Model
from structgen.runs.outcomes import Outcome, extract_outcomes

# Given a title and a number of records, it yields what to call with each.
Watch: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[Record, Outcome], object]]]


@dataclass(frozen=True)
class Setup:
    """`model` is a `Model` or the arguments of one. `learned` is what has been learned from the `examples` already."""

    name: str
    model: Model | dict[str, Any]
    options: dict[str, Any]
    examples: Sequence[Example] = ()
    learned: Learned | None = None


@contextmanager
def at_a_terminal(title: str, records: int) -> Iterator[Callable[[Record, Outcome], object]]:
    with shown_if_slow(f"Extracting records ({title})", records) as step:
        yield step.advance


def run_trials(
    setups: Sequence[Setup], folds: Sequence[Labelled], grammar: Grammar, notify: Callable[[str], None], watch: Watch
) -> Iterator[TrialResult]:
    """The outcomes are in the order of the folds. One model is loaded at a time."""
    with ExitStack() as loaded:
        for index, setup in enumerate(setups):
            if not index or setup.model != setups[index - 1].model:
                loaded.close()
                model = setup.model if isinstance(setup.model, Model) else loaded.enter_context(Model(**setup.model))
            yield _trial(model, setup, folds, grammar, notify, watch)


def _trial(
    model: Model, setup: Setup, folds: Sequence[Labelled], grammar: Grammar, notify: Callable[[str], None], watch: Watch
) -> TrialResult:
    outcomes, seconds, learning = [], 0.0, 0.0
    for number, fold in enumerate(folds, 1):
        began, options = time.perf_counter(), dict(setup.options)
        if examples := [example for example in setup.examples if text_key(example.text) not in fold]:
            known = setup.learned if len(examples) == len(setup.examples) else None
            source = known or Learned(grammar.schema, examples, {})
            options["examples"] = model.learn(source, grammar, notify=notify, **setup.options)
        learning += time.perf_counter() - began
        title = setup.name + f", fold {number} of {len(folds)}" * (len(folds) > 1)
        with watch(title, len(fold)) as add:
            began, texts = time.perf_counter(), [Document(it.text, it.scans) for it in fold.values()]
            with closing(extract_outcomes(model, texts, grammar, **options)) as extracted:
                for document, outcome in zip(fold.values(), extracted, strict=True):
                    outcomes.append(outcome)
                    add(Record(document.place, {}), outcome)
            seconds += time.perf_counter() - began
    return TrialResult(setup.name, outcomes, seconds, learning if setup.examples else None)

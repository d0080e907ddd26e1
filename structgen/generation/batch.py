"""Many requests in one call."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from structgen.errors import BatchError, PromptError, StructgenError
from structgen.generation.engine import Engine
from structgen.generation.job import Job
from structgen.generation.options import Options
from structgen.generation.prompts import AnyPrompt
from structgen.generation.requests import Requests
from structgen.generation.result import Result
from structgen.outputs import compile_output
from structgen.sampling import offset_seed

_GROUP = 64  # Jobs are built this many at a time, while the group before them runs.


def run_batch(
    engine: Engine, requests: Requests, prompts: Iterable[AnyPrompt], output: object, options: Options
) -> list[Result[Any]]:
    if isinstance(prompts, str | bytes | Mapping) or not isinstance(prompts, Iterable):
        raise PromptError(f"batch takes a list of prompts, not {type(prompts).__name__}")
    options = reusable(options)
    sampling = requests.settings(options).sampling  # A fault that all prompts share is raised as it is.
    grammar = None if output is None else compile_output(output, whitespace=requests.whitespace)
    outcomes: list[Any] = []
    live: list[Job[Any] | StructgenError] = []
    numbered = enumerate(prompts)
    try:
        while True:
            earlier = len(live)
            for index, prompt in itertools.islice(numbered, max(_GROUP, requests.n_parallel)):
                own: Options = {**options, "sampling": offset_seed(sampling, index)}
                try:
                    live.append(new := requests.job(prompt, grammar, own))
                    new.repeatable &= index == 0  # One fresh start serves the whole batch.
                except StructgenError as error:
                    live.append(error)
            if not live:
                break
            engine.submit(*(job for job in live[earlier:] if isinstance(job, Job)))
            outcomes += [_outcome(job) if isinstance(job, Job) else job for job in live[:earlier]]
            del live[:earlier]
    finally:
        for job in live:
            if isinstance(job, Job):
                job.cancel()
    if errors := {index: error for index, error in enumerate(outcomes) if isinstance(error, BaseException)}:
        raise BatchError(outcomes, errors) from next(iter(errors.values()))
    return outcomes


def reusable(options: Options) -> Options:
    """The first request to be given an iterator would use it up."""
    return cast(Options, {name: [*value] if isinstance(value, Iterator) else value for name, value in options.items()})


def _outcome(job: Job[Any]) -> Any:
    return job.outcome.exception() or job.outcome.result()

"""Many requests in one call."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from structgen.constraints.schema.options import Whitespace
from structgen.errors import BatchError, PromptError
from structgen.requests.backend import Backend, settings_for
from structgen.requests.options import Options
from structgen.requests.request import AnyPrompt, Request
from structgen.requests.result import Result
from structgen.requests.tracing import submit_all

_GROUP = 64  # Requests are started this many at a time, while the group before them runs.


def run_batch(
    backend: Backend, prompts: Iterable[AnyPrompt], output: object, options: Options, whitespace: Whitespace
) -> list[Result[Any]]:
    if isinstance(prompts, str | bytes | Mapping) or not isinstance(prompts, Iterable):
        raise PromptError(f"batch takes a list of prompts, not {type(prompts).__name__}")
    settings = settings_for(backend, options)  # A fault that all prompts share is raised as it is.
    shared = Request.of("", output, settings, whitespace)
    requests = (replace(shared, prompt=prompt).reseeded(index) for index, prompt in enumerate(prompts))
    outcomes: list[Any] = []
    live: list[Future[Result[Any]]] = []
    try:
        while True:
            earlier = len(live)
            live += submit_all(backend, list(itertools.islice(requests, max(_GROUP, backend.n_parallel))))
            if not live:
                break
            outcomes += [future.exception() or future.result() for future in live[:earlier]]
            del live[:earlier]
    finally:
        for future in live:
            future.cancel()
    if errors := {index: error for index, error in enumerate(outcomes) if isinstance(error, BaseException)}:
        raise BatchError(outcomes, errors) from next(iter(errors.values()))
    return outcomes

"""From a request's constraint or tools to grammars, in bounded time and without holding up other requests."""

from __future__ import annotations

import asyncio
import hashlib
import pickle
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from async_lru import alru_cache
from starlette.concurrency import run_in_threadpool

from structgen.chat.calls import check_tools
from structgen.constraints.grammar import Grammar, pickle_compiled
from structgen.constraints.schema.options import Whitespace
from structgen.extraction.planning import plan
from structgen.extraction.template import template_of
from structgen.server.constraints import Constraint
from structgen.server.workers import Workers
from structgen.tools import as_tools

T = TypeVar("T")

_REMEMBERED = 64
_SLOW_SECONDS = 0.1


class Compiler:
    """Compiles in worker processes, and keeps the most recent grammars with all that their matchers have learnt."""

    def __init__(self, workers: Workers, whitespace: Whitespace) -> None:
        self._workers = workers
        self._whitespace = whitespace
        # Requests for the same thing share its work, which stops when the last of them leaves.
        remembered = alru_cache(_REMEMBERED, key=lambda source: hashlib.sha256(repr(source).encode()).digest())
        self.compile, self._try_tools = remembered(self._compile), remembered(self._time_tools)
        self.compile_for_extraction = remembered(self._compile_for_extraction)
        self._one_at_a_time = ThreadPoolExecutor(1, "structgen-tools")

    async def _compile(self, constraint: Constraint) -> Grammar:
        compiled = await self._workers.run(_compile, constraint, self._whitespace, field=constraint.field)
        grammar: Grammar = await run_in_threadpool(pickle.loads, compiled)
        return grammar

    async def _compile_for_extraction(self, wanted: tuple[Constraint, bool]) -> Grammar:
        """`wanted` is a schema and `verbatim`. Extraction compiles a schema again, so it takes turns as tools do."""
        constraint, verbatim = wanted
        grammar: Grammar = await self.compile(constraint)
        seconds = await self._workers.run(_time_plan, constraint, self._whitespace, verbatim, field=constraint.field)
        await self._in_a_thread(partial(_plan, grammar, verbatim), is_slow=seconds > _SLOW_SECONDS)
        return grammar

    async def _time_tools(self, tools: list[dict[str, Any]]) -> float:
        return await self._workers.run(_time_tools, tools, field="tools")

    async def run_with_tools(self, tools: list[dict[str, Any]], start: Callable[[], T]) -> T:
        """Runs `start` in a thread, where the model compiles `tools` into a form that no worker could hand over.

        A worker first shows that this can be done in time. Slow lists then take turns, so that only one competes with
        the decode loop for the GIL, and so that clients who send the same list find it compiled.
        """
        return await self._in_a_thread(start, is_slow=bool(tools) and await self._try_tools(tools) > _SLOW_SECONDS)

    async def _in_a_thread(self, work: Callable[[], T], *, is_slow: bool) -> T:
        if is_slow:
            return await asyncio.wrap_future(self._one_at_a_time.submit(copy_context().run, work))
        return await run_in_threadpool(work)


def _compile(constraint: Constraint, whitespace: Whitespace) -> bytes:
    return pickle_compiled(constraint.compile(whitespace))


def _plan(grammar: Grammar, verbatim: bool) -> None:
    """Extraction finds the result in its own caches."""
    plan(template_of(grammar, verbatim), grammar)


def _time_plan(constraint: Constraint, whitespace: Whitespace, verbatim: bool) -> float:
    grammar, began = constraint.compile(whitespace), time.process_time()
    _plan(grammar, verbatim)
    return time.process_time() - began


def _time_tools(tools: list[dict[str, Any]]) -> float:
    began = time.process_time()
    check_tools(as_tools(tools))
    return time.process_time() - began

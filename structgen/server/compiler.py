"""From a request's constraint or tools to grammars, in bounded time and without holding up other requests."""

from __future__ import annotations

import asyncio
import hashlib
import json
import pickle
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from structgen.chat.calls import check_tools
from structgen.grammar import Grammar, pickle_compiled
from structgen.schema.options import Whitespace
from structgen.server.constraints import Constraint
from structgen.server.workers import Workers
from structgen.tools import as_tools

T = TypeVar("T")

_REMEMBERED = 64
_SLOW_SECONDS = 0.1


@dataclass
class _Shared:
    task: asyncio.Task[Any]
    waiters: int = 0


class _Memo:
    """Keeps recent results. Requests for the same one share its work, which stops when the last leaves."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, _Shared] = OrderedDict()

    async def get(self, source: Any, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        key = hashlib.sha256(json.dumps(source).encode()).digest()
        shared = self._entries[key] = self._entries.get(key) or _Shared(asyncio.create_task(work()))
        self._entries.move_to_end(key)
        if len(self._entries) > _REMEMBERED:
            self._entries.popitem(last=False)
        shared.waiters += 1
        try:
            await asyncio.wait([shared.task])
            result: T = shared.task.result()
        except BaseException:
            if shared.waiters == 1:
                shared.task.cancel()
                if self._entries.get(key) is shared:
                    del self._entries[key]
            raise
        finally:
            shared.waiters -= 1
        return result


class Compiler:
    """Compiles in worker processes, and keeps the most recent grammars with all that their matchers have learnt."""

    def __init__(self, workers: Workers, whitespace: Whitespace) -> None:
        self._workers = workers
        self._whitespace = whitespace
        self._grammars = _Memo()
        self._tried_tools = _Memo()
        self._slow_lane = ThreadPoolExecutor(1, "structgen-tools")

    async def compile(self, constraint: Constraint) -> Grammar:
        async def work() -> Grammar:
            compiled = await self._workers.run(_compile, constraint, self._whitespace, field=constraint.field)
            grammar: Grammar = await run_in_threadpool(pickle.loads, compiled)
            return grammar

        return await self._grammars.get([constraint.field, constraint.source, constraint.schema_options], work)

    async def run_with_tools(self, tools: list[dict[str, Any]], start: Callable[[], T]) -> T:
        """Runs `start` in a thread, where the model compiles `tools` into a form that no worker could hand over.

        A worker first shows that this can be done in time. Slow lists then take turns, so that only one competes with
        the decode loop for the GIL, and so that clients who send the same list find it compiled.
        """
        if tools:
            seconds = await self._tried_tools.get(tools, lambda: self._workers.run(_time_tools, tools, field="tools"))
            if seconds > _SLOW_SECONDS:
                return await asyncio.wrap_future(self._slow_lane.submit(start))
        return await run_in_threadpool(start)


def _compile(constraint: Constraint, whitespace: Whitespace) -> bytes:
    return pickle_compiled(constraint.compile(whitespace))


def _time_tools(tools: list[dict[str, Any]]) -> float:
    began = time.process_time()
    check_tools(as_tools(tools))
    return time.process_time() - began

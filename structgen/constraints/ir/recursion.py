"""Recursion that no grammar can be too deep for."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeAlias, TypeVar

K = TypeVar("K")
V = TypeVar("V")

Recursion: TypeAlias = Generator[Iterable[K], list[V], V]


def memoised(step: Callable[[K], Recursion[K, V]]) -> Callable[[K], V]:
    """A memoised function that keeps its own stack.

    Where `step` would call itself, it yields the arguments instead, and is sent the list of their results.
    """
    results: dict[K, V] = {}

    def call(argument: K) -> V:
        stack: list[tuple[K, Recursion[K, V], Iterator[K], list[V] | None]] = []
        if argument not in results:
            stack.append((argument, step(argument), iter(()), None))
        while stack:
            key, running, wanted, found = stack[-1]
            for inner in wanted:
                if inner not in results:
                    stack.append((inner, step(inner), iter(()), None))
                    break
                assert found is not None
                found.append(results[inner])
            else:
                try:
                    stack[-1] = key, running, iter(next(running) if found is None else running.send(found)), []
                except StopIteration as finished:
                    results[key] = finished.value
                    stack.pop()
                    if stack and (waiting := stack[-1][3]) is not None:
                        waiting.append(finished.value)
        return results[argument]

    return call

"""The log-probabilities of several continuations of one prefix. What they share is read once."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from structgen.decoding.cache import shared_length
from structgen.decoding.job import Meter, Overdue, Read, Work
from structgen.requests import Probe, Probed, Score, Scores
from structgen.sampling import samplers

_ROWS = 16  # Each row of logits takes up to a megabyte, so a long continuation is read in parts.
_MOST_BRANCHES = 64


def score(
    prefix: list[int], continuations: list[tuple[int, ...]], ends: Collection[int], meter: Meter, prompt_tokens: int
) -> Work[Scores]:
    """If there are `ends`, each continuation gets one more log-probability: that of any of them."""
    scores = [Score(tokens, [-math.inf] * (len(tokens) + bool(ends))) for tokens in continuations]
    # The scores that need the row of logits after the prefix and each tail.
    waiting: dict[tuple[int, ...], list[Score]] = defaultdict(list)
    for one in scores:
        for length in range(len(one.logprobs)):
            waiting[one.tokens[:length]].append(one)
    runs = deque(_runs(waiting))
    with suppress(Overdue):
        while runs:
            # The first read leaves what all share in a slot, from which the others branch.
            count = min(len(runs), 1 if () in waiting else _MOST_BRANCHES)
            batch = [runs.popleft() for _ in range(count)]
            reads = [Read([*prefix, *tail], outputs) for tail, outputs in batch]
            reads[0].branches, reads[0].is_root = reads[1:], () in waiting and bool(runs)
            yield reads[:1]
            runs.extendleft(run for run, read in zip(batch[::-1], reads[::-1], strict=True) if not read.is_done)
            for (tail, outputs), read in zip(batch, reads, strict=True):
                for length, row in enumerate(read.logits, len(tail) - outputs + 1):
                    logprobs = samplers.log_softmax(row)
                    of_ends = np.logaddexp.reduce(logprobs[[*ends]], initial=-np.inf)
                    for tokens, found in waiting.pop(tail[:length]):
                        found[length] = float(logprobs[tokens[length]] if length < len(tokens) else of_ends)
    usage = meter.usage(prompt_tokens=prompt_tokens, sampled_tokens=0, forced_tokens=0)
    return Scores(scores, usage, "length" if waiting else "stop")


def probe(
    prompt: list[int], probes: Sequence[Probe], watched: Sequence[int], meter: Meter, *, can_rewind: bool
) -> Work[Probed]:
    """Each row of logits is cut down to the `watched` tokens as soon as it is read."""
    found = [np.full((one.outputs, len(watched)), -np.inf) for one in probes]
    waiting = deque(zip((Read([*prompt, *tokens], outputs) for tokens, outputs in probes), found, strict=True))
    columns = np.asarray(watched, dtype=np.intp)
    with suppress(Overdue):
        # What all share goes into a slot first. A model that cannot rewind keeps the prompt for later probes too.
        if len(waiting) > (1 if can_rewind else 0):
            first = waiting[0][0].tokens if can_rewind else prompt
            if shared := min(min(shared_length(first, read.tokens), read.reusable) for read, _ in waiting):
                yield [Read(first[:shared], 0, is_root=True)]
        while waiting:
            batch = [waiting.popleft() for _ in range(min(len(waiting), _MOST_BRANCHES))]
            reads = [read for read, _ in batch]
            reads[0].branches = reads[1:]
            yield reads[:1]
            reads[0].branches = []
            waiting.extendleft(pair for pair in reversed(batch) if not pair[0].is_done)
            for read, rows in batch:
                if read.is_done:
                    rows[:] = [samplers.log_softmax(row)[columns] for row in read.logits]
                    read.logits.clear()
    usage = meter.usage(prompt_tokens=len(prompt), sampled_tokens=0, forced_tokens=0)
    return Probed(found, usage, "length" if any(np.isneginf(rows).all() for rows in found) else "stop")


def _runs(tails: Iterable[tuple[int, ...]]) -> list[tuple[tuple[int, ...], int]]:
    """Each run is a tail, and how many of its last rows no earlier run gives. The tails hold all their own prefixes."""
    runs: list[tuple[tuple[int, ...], int]] = []
    ordered = sorted(tails)
    # A model that cannot rewind can branch only from the end of a slot, so the first run ends where the tails part.
    forks = Counter(tail[:-1] for tail in ordered if tail)
    root = next((tail for tail in ordered if forks[tail] > 1), None)
    for tail in ordered:
        if runs and runs[-1][0] == tail[:-1] != root and runs[-1][1] < _ROWS:
            runs[-1] = tail, runs[-1][1] + 1
        else:
            runs.append((tail, 1))
    return runs

"""The parts that the replies of several routes share."""

from __future__ import annotations

import dataclasses
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse

from structgen.masks import Tokenizer
from structgen.requests import Candidate, Chunk, Options, Result, TokenLogprob, ToolCallDelta, Usage
from structgen.sampling import Sampling
from structgen.sampling.dry import BREAKERS
from structgen.sampling.order import ORDER

Json: TypeAlias = dict[str, Any]

_NEVER = -9999.0  # OpenAI's stand-in for a probability of 0, whose logarithm JSON cannot spell


async def reply(build: Callable[[], Any]) -> JSONResponse:
    """With log-probabilities a reply can be megabytes, so the event loop does not wait while it is built."""
    return await run_in_threadpool(lambda: JSONResponse(build()))


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def heading(prefix: str, kind: str, model: str) -> Json:
    return {"id": new_id(prefix), "object": kind, "created": int(time.time()), "model": model}


def generation_settings(options: Options) -> Json:
    """As llama-server reports them."""
    sampling, limit = options.get("sampling") or Sampling(), options.get("max_tokens") or -1
    return dataclasses.asdict(sampling) | {
        "seed": -1 if sampling.seed is None else sampling.seed,
        "logit_bias": [{"token": token, "bias": max(_NEVER, bias)} for token, bias in sampling.logit_bias.items()],
        "samplers": ORDER if sampling.samplers is None else sampling.samplers,
        "dry_sequence_breakers": BREAKERS if sampling.dry_sequence_breakers is None else sampling.dry_sequence_breakers,
        "max_tokens": limit,
        "n_predict": limit,
        "stop": options.get("stop", []),
    }


def logprob_entries(entries: Iterable[TokenLogprob], tokenizer: Tokenizer) -> list[Json]:
    """OpenAI's keys, llama-server's `id`, and structgen's `forced` and `unmasked`."""

    def shown(candidate: Candidate) -> Json:
        piece = candidate.piece or tokenizer.spelled(candidate.token)
        text, logprob = piece.decode(errors="backslashreplace"), max(_NEVER, candidate.logprob)
        return {"id": candidate.token, "token": text, "bytes": list(piece), "logprob": logprob}

    return [
        shown(entry)
        | {"top_logprobs": list(map(shown, entry.top)), "forced": entry.forced}
        | {"unmasked": entry.unmasked and shown(entry.unmasked)}
        for entry in entries
    ]


def totals(results: Sequence[Result[Any]], n: int) -> Json:
    """`usage` and `timings`. Each prompt counts once, though it has `n` results."""
    usages = [result.usage for result in results]
    prompt = sum(usage.prompt_tokens for usage in usages[::n])
    completion = sum(usage.completion_tokens for usage in usages)
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": sum(usage.cached_tokens for usage in usages[::n])},
        "completion_tokens_details": {
            "reasoning_tokens": sum(usage.reasoning_tokens for usage in usages),
            "forced_tokens": sum(usage.forced_tokens for usage in usages),
        },
    }
    return {"usage": usage, "timings": timings(usages[0])}


def timings(usage: Usage) -> dict[str, float]:
    figures: dict[str, float] = {"cache_n": usage.cached_tokens}
    for phase, count, seconds in [
        ("prompt", usage.prompt_tokens - usage.cached_tokens, usage.prompt_seconds),
        ("predicted", usage.completion_tokens, usage.completion_seconds),
    ]:
        figures[f"{phase}_n"] = count
        figures[f"{phase}_ms"] = 1000 * seconds
        figures[f"{phase}_per_token_ms"] = 1000 * seconds / count if count else 0.0
        figures[f"{phase}_per_second"] = count / seconds if seconds else 0.0
    return figures | {"draft_n": usage.drafted_tokens, "draft_n_accepted": usage.accepted_tokens}


def as_one_chunk(result: Result[Any]) -> Chunk[Any]:
    """All that a stream of this result would show."""
    calls = tuple(
        ToolCallDelta(index=index, id=call["id"], **call["function"])
        for index, call in enumerate(result.message.get("tool_calls", ()))
    )
    reasoning, logprobs = result.reasoning or "", result.logprobs or ()
    return Chunk(text=result.text, reasoning=reasoning, logprobs=logprobs, tool_calls=calls, result=result)

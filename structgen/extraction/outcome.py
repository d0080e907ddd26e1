"""From what was found in a document to the `Extraction` that the user gets."""

from __future__ import annotations

from dataclasses import replace

from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.errors import json_pointer
from structgen.extraction.boxes import boxes_of
from structgen.extraction.reading import Finding, Replies
from structgen.extraction.result import Alternative, Extraction
from structgen.extraction.values import Leaf, dumps, leaves
from structgen.requests import Result, Usage
from structgen.requests.result import total_usage

_MOST_ALTERNATIVES = 6


def extraction_of(finding: Finding, document: Document, grammar: Grammar) -> Extraction[object]:
    tree, draft, replies = finding
    results = [reply for some in replies for reply in some if isinstance(reply, Result)]
    text, values = dumps(tree), dict(leaves(tree))
    spans = {pointer: leaf.span for pointer, leaf in values.items() if leaf.span}
    is_cut = any(reply.finish_reason == "length" for some in replies for reply in some)
    is_as_written = sum(map(len, replies)) == len(results) == 1 and results[0].text == text
    others = {pointer: leaf.others for pointer, leaf in values.items() if leaf.others}
    others |= {json_pointer(keys): _unlisted(missed, values) for keys, missed in draft.missed.items()}

    def confidence(leaf: Leaf) -> float:
        return leaf.confidence * (document.confidence(*leaf.span) if leaf.span else 1)

    return Extraction(
        value=results[0].value if is_as_written else grammar.parse(text),
        text=text,
        finish_reason="length" if is_cut else "stop",
        usage=total_usage(_usage(some) for some in replies if some),
        reasoning="\n\n".join(result.reasoning for result in results if result.reasoning) or None,
        attempts=tuple(attempt for result in results for attempt in result.attempts),
        spans=spans,
        confidence={pointer: confidence(leaf) for pointer, leaf in values.items()},
        boxes=boxes_of(spans, document),
        alternatives={
            pointer: [Alternative(it.json, confidence(it), it.span) for it in some[:_MOST_ALTERNATIVES]]
            for pointer, some in others.items()
            if some
        },
        chunks=len(replies),
    )


def _unlisted(missed: list[Leaf], values: dict[str, Leaf]) -> list[Leaf]:
    """Each once, without those that the record has at the same place after all."""
    found = {leaf.json: leaf for leaf in reversed(missed)}
    taken = {(leaf.json, leaf.span) for leaf in values.values()}
    return sorted((it for it in found.values() if (it.json, it.span) not in taken), key=lambda it: -it.confidence)


def _usage(replies: Replies) -> Usage:
    """Each step of a chain counts its own tokens, and how the chain has been served so far."""
    sampled = sum(reply.usage.sampled_tokens for reply in replies)
    forced = sum(reply.usage.forced_tokens for reply in replies)
    longest = max(reply.usage.prompt_tokens for reply in replies)
    cached = min(longest, max(reply.usage.cached_tokens for reply in replies))
    return replace(
        replies[-1].usage, prompt_tokens=longest, cached_tokens=cached, sampled_tokens=sampled, forced_tokens=forced
    )

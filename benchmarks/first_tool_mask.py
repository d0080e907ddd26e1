"""With many tools, the time to the first mask beside the time to read the prompt. Each format starts from nothing.

python benchmarks/first_tool_mask.py [MODEL] [--tools 200]
"""

from __future__ import annotations

import argparse
import itertools
import time
from typing import Any

import structgen
from structgen.chat.calls import FORMATS, Dialect, ToolChoice, compile_turn
from structgen.model import backend_of
from structgen.tools import as_tools

VERBS = ["find", "list", "create", "delete", "update", "count", "copy", "move", "share", "archive"]
NOUNS = "order user file ticket invoice note event task report photo message team room device song page job key tag map"


def definitions(count: int) -> list[dict[str, Any]]:
    """Short tools, so that 200 fit in 8,192 tokens. No two have the same schema."""
    tools = []
    for index, (verb, noun) in zip(range(count), itertools.cycle(itertools.product(VERBS, NOUNS.split()))):
        kinds = [
            {"type": "integer", "maximum": index},
            {"enum": [verb, noun]},
            {"type": "array", "items": {"type": "number"}},
        ]
        properties = {noun: {"type": "string"}, verb: kinds[index % len(kinds)]}
        parameters = {"type": "object", "properties": properties, "required": [noun]}
        tools.append(
            {"name": f"{verb}_{noun}{index // 200 or ''}", "description": f"{verb} a {noun}", "parameters": parameters}
        )
    return tools


def first_mask(model: structgen.Model, given: list[dict[str, Any]], name: str) -> float:
    """Seconds from the tools' definitions to a filled mask."""
    began = time.perf_counter()
    tools, dialect = as_tools(given), Dialect(None, backend_of(model).tokenizer, FORMATS[name], model.n_ctx)
    turn = compile_turn(dialect.format, dialect.controls, tools, ToolChoice.of("auto", tools), None)
    matcher = structgen.Matcher(turn.grammar, model.vocabulary)
    matcher.completion()
    matcher.fill_bitmask(model.vocabulary.new_bitmask())
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--tools", type=int, default=200)
    parser.add_argument("--n-ctx", type=int, default=8192)
    args = parser.parse_args()
    tools = definitions(args.tools)
    with structgen.Model(args.model, n_ctx=args.n_ctx) as model:
        # One format for each notation, since formats with the same one share their compiled tools.
        masks = {name: first_mask(model, tools, name) for name in ("generic", "hermes", "qwen-xml", "gemma")}
        usage = model.generate("Archive the photo called dawn.", tools=tools, max_tokens=1).usage
    print(f"{len(tools)} tools, a prompt of {usage.prompt_tokens:,} tokens, read in {usage.prompt_seconds:.1f} s")
    for name, seconds in masks.items():
        print(f"{name:10}{1000 * seconds:6.0f} ms{seconds / usage.prompt_seconds:8.2%}")


if __name__ == "__main__":
    main()

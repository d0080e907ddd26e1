"""`structgen generate`: answer one prompt, and print the answer as it is written."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen.chat.reasoning import Effort
from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import integer, option, with_flags
from structgen.cli.exits import Status, warn
from structgen.cli.flags import GenerationFlags, ModelFlags, SamplingFlags
from structgen.cli.remote_flags import RemoteFlags
from structgen.cli.text_files import STANDARD_INPUT, read_text, show
from structgen.errors import OptionError, StateError, reframed
from structgen.model import Model
from structgen.requests import Result, State, Stream, Usage
from structgen.sampling import Stop

_DEFAULTS = {"strict": False, "whitespace": "auto"}


@with_flags(_DEFAULTS)
def generate(
    *,
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="The prompt, or - to read it from standard input.")],
    constraint: ConstraintFlags,
    system: Annotated[str | None, option("A system message.", "--system", "--system-prompt", metavar="TEXT")] = None,
    describe: Annotated[bool, option("Show the schema to the model.", default=True)] = True,
    raw: Annotated[bool, option("Continue the prompt, without the chat template.", "--raw")] = False,
    heal: Annotated[bool, option("Let the model respell a raw prompt's last token.", default=True)] = True,
    prompt_cache: Annotated[
        Path | None, option("Start from the state in this file, and save the prompt's there.", metavar="FILE")
    ] = None,
    model: ModelFlags,
    remote: RemoteFlags,
    generation: GenerationFlags,
    reasoning_effort: Annotated[
        Effort | None, option("How hard to reason, if the template asks. Above minimal, it implies --think.")
    ] = None,
    chat_template_kwargs: Annotated[str | None, option("Variables for the template.", metavar="JSON")] = None,
    stop: Annotated[list[str] | None, option("Stop before this text. May be repeated.", metavar="TEXT")] = None,
    stop_regex: Annotated[list[str] | None, option("Stop before a match. May be repeated.", metavar="PATTERN")] = None,
    stop_token: Annotated[list[int] | None, option("Stop before this token. May be repeated.", metavar="ID")] = None,
    sampling: SamplingFlags,
    details: Annotated[bool, option("Print the whole result as JSON, at the end.", "--details")] = False,
    logprobs: Annotated[int | None, integer("Add log-probabilities with N alternatives. Implies --details.")] = None,
    stats: Annotated[bool, option("Print token counts and rates on standard error.", "--stats")] = False,
) -> None:
    """Answer a prompt, in the form that a constraint gives. Decoding is greedy unless a sampling option is given.
    Reasoning goes to standard error. Exits with 3 if a limit closed the answer early.

    Examples:
      structgen generate "Ada Lovelace, ada@example.com" --builtin contact
      structgen generate "When did the Berlin Wall fall?" --regex '19[0-9]{2}'
      structgen generate - -j order.json -m model.gguf < letter.txt
      structgen generate "Is ice cold?" --base-url http://localhost:8080/v1
    """
    if raw and system is not None:
        raise OptionError("--system needs the chat template, which --raw skips.")
    if prompt_cache and generation.cache is False:
        raise OptionError("--prompt-cache fills the cache, which --no-cache ignores.")
    if prompt_cache and remote.base_url is not None:
        raise OptionError("--prompt-cache is for a local model, so it does not go with --base-url.")
    files = constraint.json_schema, constraint.grammar, constraint.lark, constraint.structural_tag
    if prompt == STANDARD_INPUT and STANDARD_INPUT in files:
        raise OptionError("Standard input cannot hold both the constraint and the prompt.")
    text = read_text(prompt) if prompt == STANDARD_INPUT else prompt
    messages = text if system is None else [{"role": "system", "content": system}, {"role": "user", "content": text}]
    stops: list[Stop] = [*(stop or ()), *map(_compile, stop_regex or ()), *(stop_token or ())]
    options: dict[str, Any] = {
        "raw": raw,
        "heal": None if heal else False,
        "describe": describe,
        "logprobs": logprobs,
        "reasoning_effort": reasoning_effort,
        "chat_template_kwargs": None if chat_template_kwargs is None else _variables(chat_template_kwargs),
        "stop": stops,
        "sampling": sampling.load(),
        "cache": True if prompt_cache else None,
        **generation.given(),
    }
    grammar = constraint.load(**_DEFAULTS)
    with remote.load(model) as loaded:
        read, seconds = 0, 0.0
        if prompt_cache:
            read, seconds = _refresh(prompt_cache, loaded, lambda: loaded.save_state(messages, grammar, **options))
        if details or logprobs is not None:
            result = loaded.generate(messages, grammar, **options)
            show(_as_json(result))
        else:
            result = _show(loaded.stream(messages, grammar, **options))
    if stats:
        _show_aside(_statistics(result.usage, read, seconds))
    if result.finish_reason == "length":
        warn("a limit on tokens or time closed the answer early.")
        raise typer.Exit(Status.PARTIAL)


def _refresh(path: Path, model: Model, read_prompt: Callable[[], State]) -> tuple[int, float]:
    """Restores `path`, and saves the prompt's state there. Returns the tokens that had to be read, and their time.

    A file that is no state of this model is refused, so that it is never overwritten.
    """
    saved = State.load(path) if os.path.exists(path) else None
    try:
        if saved:
            model.restore_state(saved)
    except StateError as error:
        raise reframed(error, f"cannot use {path}: ") from None
    began = time.monotonic()
    state = read_prompt()
    seconds = time.monotonic() - began
    if state != saved:
        state.save(path)
    return model.activity().decoded_tokens, seconds


def _statistics(usage: Usage, read_earlier: int, seconds_earlier: float) -> str:
    def pace(tokens: int, seconds: float) -> str:
        return f"{seconds:.2f} s" + (f", {tokens / seconds:,.1f} tokens/s" if tokens and seconds else "")

    cached = max(0, usage.cached_tokens - read_earlier)
    read = usage.prompt_tokens - cached
    return (
        f"prompt: {usage.prompt_tokens:,} tokens ({cached:,} cached, {read:,} read)"
        f" in {pace(read, usage.prompt_seconds + seconds_earlier)}\n"
        f"output: {usage.completion_tokens:,} tokens ({usage.sampled_tokens:,} sampled, {usage.forced_tokens:,} forced)"
        f" in {pace(usage.completion_tokens, usage.completion_seconds)}\n"
        f"drafts: {usage.accepted_tokens:,} of {usage.drafted_tokens:,} accepted"
    )


def _show(stream: Stream[Any]) -> Result[Any]:
    unfinished_line = None
    try:
        for chunk in stream:
            for text, write in (chunk.reasoning, _show_aside), (chunk.text, show):
                if text:
                    if unfinished_line and unfinished_line is not write:
                        unfinished_line("")
                    write(text, end="")
                    unfinished_line = None if text.endswith("\n") else write
    finally:
        if unfinished_line:
            unfinished_line("")
    return stream.result()


def _show_aside(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _as_json(result: Result[Any]) -> str:
    # A typed value may have no JSON form of its own, and the text already is one.
    fields = dataclasses.asdict(dataclasses.replace(result, value=None))
    del fields["value"]
    return json.dumps(fields, ensure_ascii=False, default=lambda piece: piece.decode(errors="backslashreplace"))


def _variables(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise OptionError(f"--chat-template-kwargs takes a JSON object: {error}") from None


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise OptionError(f"--stop-regex {pattern}: {error}") from None

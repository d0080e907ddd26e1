"""Models and generation. The model is a tiny random one, so that structgen's own cost shows."""

import json
import math
import os
import re
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from benchmarks.limits.cases import growth, limit
from structgen import Model, Sampling, State, pull
from structgen.errors import (
    BudgetError,
    GenerationError,
    ModelError,
    OptionError,
    PromptError,
    RefusedOutputError,
    StateError,
)
from tests.backends.llamacpp.hub.checkpoints import CONFIG, checkpoint_files, save
from tests.tiny_models import write_model

FOLDER = tempfile.TemporaryDirectory()


class Item(BaseModel):
    name: Annotated[str, Field(pattern="^[a-z]{8}$")]
    done: bool


@cache
def tiny_file():
    return write_model(Path(FOLDER.name, "tiny.gguf"))


def tiny(**options):
    return Model(tiny_file(), n_threads=1, **{"n_ctx": 4096} | options)


@limit("Context size", OptionError, "n_ctx must be an integer from 2 to 16777216")
def _():
    return partial(Model, tiny_file(), n_ctx=2**24 + 1)


@limit("Requests that run at once", OptionError, "n_parallel must be an integer from 1 to 256")
def _():
    return partial(Model, tiny_file(), n_parallel=257)


@limit("Threads", OptionError, "n_threads must be an integer from 1 to 512")
def _():
    return partial(Model, tiny_file(), n_threads=513)


@limit("Prompt length", PromptError, "has 4,096 tokens, which leaves no room")
def _():
    return partial(tiny().generate, "z" * 4095, raw=True)


@limit("A prompt far too long", PromptError, "has at least")
def _():
    return partial(tiny().generate, "<" * 4_000_000)


@limit("Shortest valid output", BudgetError, "the shortest valid output takes 1,001 tokens")
def _():
    return partial(tiny().generate, "Hi", re.compile("z{1001}"), max_tokens=1000)


@limit("Rewinds", RefusedOutputError, "after 17 attempts")
def _():
    def refuse(number):
        raise ValueError("not this one")

    return partial(tiny().generate, "Hi", Annotated[int, AfterValidator(refuse)])


@limit("Time that stop patterns search", GenerationError, "backtracks for too long")
def _():
    return partial(tiny().generate, "Hi", re.compile("a{60}b"), stop=re.compile("(a|aa)+c"))


@limit("Tokens in a restored state", StateError, "has 4,097 tokens, but n_ctx is 4,096")
def _():
    return partial(tiny().restore_state, tiny(n_ctx=8192).save_state("z" * 4096, raw=True, heal=False))


@limit("Tokens of a converted model", ModelError, "vocab_size: Input should be less than or equal to 16777216")
def _():
    os.environ["STRUCTGEN_CACHE"] = FOLDER.name
    files = checkpoint_files() | {"config.json": json.dumps(CONFIG | {"vocab_size": 2**24 + 1}).encode()}
    return partial(pull, save(Path(FOLDER.name, "checkpoint"), files))


@limit("Sampler settings", OptionError, "presence_penalty must be a finite number from -100 to 100")
def _():
    return partial(Sampling, presence_penalty=100.01)


def endless(call, output, tokens, *, settings=None, **options):
    """`call` on a model that ends neither its text nor a list, and so writes that many tokens."""
    model = tiny(whitespace="compact")  # Some whitespace can lead only to the end of a list.
    ends = [token for token, piece in enumerate(model.vocabulary.pieces) if not piece or b"]" in piece]
    sampling = Sampling(logit_bias=dict.fromkeys(ends, -math.inf), **{"temperature": 0} | (settings or {}))
    return partial(call, model, "Hi", output, describe=False, max_tokens=tokens, sampling=sampling, **options)


def partial_values(*request, **options):
    return sum(chunk.partial is not None for chunk in Model.stream(*request, **options))


def whole_stream(*request, **options):
    return list(Model.stream(*request, **options))


@growth("Prompts in a batch", 100)
def _(size):
    return partial(tiny().batch, [f"Item {number}" for number in range(size)], Item, describe=False)


@growth("Requests submitted at once", 200)
def _(size):
    model = tiny()

    def run():
        futures = [model.submit(f"Item {number}", Item, describe=False) for number in range(size)]
        return [future.result() for future in futures]

    return run


@growth("Tokens of text", 400)
def _(size):
    return endless(Model.generate, None, size, draft=False)


@growth("Tokens of text, with drafts", 400)
def _(size):
    return endless(Model.generate, None, size, draft=True)


@growth("Tokens of text, with penalties on all of them", 400)
def _(size):
    return endless(Model.generate, None, size, settings={"repeat_penalty": 1.1, "repeat_last_n": -1})


@growth("Tokens of text, with a logits processor", 400)
def _(size):
    return endless(Model.generate, None, size, logits_processors=[lambda tokens, scores: scores])


@growth("Tokens of text, streamed with stops", 400)
def _(size):
    return endless(whole_stream, None, size, stop=["The end", "ab#", re.compile(r"#\s*\d{4}")])


@growth("Tokens of text, streamed with logprobs", 400)
def _(size):
    return endless(whole_stream, None, size, logprobs=5)


@growth("Tokens of JSON", 400)
def _(size):
    return endless(Model.generate, Annotated[list[Item], Field(min_length=1)], size)


@growth("Tokens of JSON, streamed with every partial value", 400)
def _(size):
    return endless(partial_values, Annotated[list[Item], Field(min_length=1)], size)


@growth("Tokens of a JSON set", 400)
def _(size):
    output = Annotated[set[Annotated[str, Field(pattern="^[f-w]{6}$")]], Field(min_length=1)]
    return endless(Model.generate, output, size, settings={"temperature": 5, "top_p": 1, "min_p": 0, "seed": 0})


@growth("Tokens of output that a minimum length demands", 400)
def _(size):
    return partial(tiny().generate, "Hi", re.compile(f"[f-w]{{{size}}}"), draft=False)


@growth("Tokens of a prompt", 400)
def _(size):
    return partial(tiny().generate, "z" * size, max_tokens=1)


@growth("Messages in a prompt", 100)
def _(size):
    messages = [{"role": ("user", "assistant")[number % 2], "content": f"<b>{number}</b>"} for number in range(size)]
    return partial(tiny(n_ctx=32768).count_tokens, messages)


@growth("Answers to choose from", 200)
def _(size):
    return partial(tiny().choose, "Pick: ", [f"item {number}" for number in range(size)], raw=True)


@growth("Tokens in a saved state", 400)
def _(size):
    model, path = tiny(), Path(FOLDER.name, "state")
    state = model.save_state("z" * size, raw=True)
    model.clear_cache()

    def run():
        state.save(path)
        model.restore_state(State.load(path))

    return run

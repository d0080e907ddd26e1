"""Whatever a caller passes by mistake, the call either works or raises a `StructgenError`."""

import dataclasses
import inspect
from contextlib import suppress

import pytest

from structgen import Model, Options, Sampling, State, StructgenError, pull
from structgen.errors import OptionError

JUNK = [object(), 5, -1, 1.5, 10**400, float("nan"), True, "x\0", "\ud800", b"ab", [None], [[]], {"a": 1}, {1}, len]
QUICK = {"max_tokens": 2}
CALLS = {
    "prompt": lambda model, value: model.generate(value, **QUICK),
    "raw prompt": lambda model, value: model.generate(value, raw=True, **QUICK),
    "output": lambda model, value: model.count_tokens("Hi", value),
    "prompts": lambda model, value: model.batch(value, **QUICK),
    "tools of a bare call": lambda model, value: model("Hi", tools=value, **QUICK),
    "answers": lambda model, value: model.choose("Hi", value),
    "describe of choose": lambda model, value: model.choose("Hi", ["a"], describe=value),
    "text": lambda model, value: model.tokenize(value),
    "parse_special": lambda model, value: model.tokenize("a", parse_special=value),
    "tokens": lambda model, value: model.detokenize(value),
    "state": lambda model, value: model.restore_state(value),
    "slot to clear": lambda model, value: model.clear_cache(slot=value),
    "path to load": lambda model, value: State.load(value),
    "path to save": lambda model, value: model.save_state().save(value),
    "source": lambda model, value: pull(value),
}


def with_option(name):
    return lambda model, value: model.generate("Hi", **QUICK | {name: value})


def with_sampling(name):
    return lambda model, value: model.generate("Hi", sampling=Sampling(**{"cfg_scale": 2, name: value}), **QUICK)


def with_model_option(name):
    return lambda model, value: Model(model.path, **{"n_ctx": 64, "n_threads": 1, name: value}).count_tokens("Hi")


CALLS |= {name: with_option(name) for name in Options.__annotations__}
CALLS |= {field.name: with_sampling(field.name) for field in dataclasses.fields(Sampling)}
CALLS |= {name: with_model_option(name) for name in list(inspect.signature(Model).parameters)[1:]}


@pytest.mark.parametrize("name", CALLS)
def test_no_value_raises_a_foreign_error(tiny, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused = 0
    for value in JUNK:
        if value is len and name in ("logits_processors", "stopping_criteria"):
            continue  # A callable's own errors reach the caller as they are.
        refused += 1
        with suppress(StructgenError):
            CALLS[name](tiny, value)
            refused -= 1
    assert refused >= len(JUNK) // 2


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: Model(5), "source must be a string or a path, not 5"),
        (lambda: Model("a\0b"), "source holds a character that no file's name can"),
        (lambda: State.load(None), "path must be a string or a path"),
        (lambda: Model(n_ctx=2**24 + 1), "n_ctx must be an integer from 2 to 16777216"),
        (lambda: Model(n_parallel=257), "n_parallel must be an integer from 1 to 256"),
        (lambda: Model(n_threads=513), "n_threads must be an integer from 1 to 512"),
        (lambda: Model(flash_attn="on"), "flash_attn must be of type bool"),
    ],
)
def test_the_argument_is_named(call, reason):
    with pytest.raises(OptionError, match=reason):
        call()


@pytest.mark.parametrize("value", [list(range(10**5)), 10**5000], ids=["list", "integer"])
def test_a_large_value_is_quoted_briefly(tiny, value):
    with pytest.raises(OptionError, match=r"^.{20,200}$"):
        tiny.generate("Hi", sampling=value)

import json
import re
import zlib
from typing import Annotated, Literal

import jsonschema
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, field_validator

from structgen import Grammar, Sampling
from structgen.errors import BudgetError, IncompleteOutputError, RefusedOutputError


class Picky(BaseModel):
    colours: set[Literal["red", "blue", "green"]]
    words: set[str] = Field(max_length=3)
    even: int = Field(ge=0, le=99)

    @field_validator("even")
    @classmethod
    def is_even(cls, value):
        if value % 2:
            raise ValueError("odd")
        return value


def fickle(kind):
    """Refuses a third of all values, for no reason that a model could learn."""

    def check(value):
        if zlib.crc32(repr(value).encode()) % 3 == 0:
            raise ValueError("not this one")
        return value

    return Annotated[kind, AfterValidator(check)]


FICKLE = fickle(list[fickle(dict[fickle(str), fickle(list[fickle(float)])]) | fickle(bool)])
TREE = {
    "type": "object",
    "properties": {"a": {"type": "string", "maxLength": 6}, "b": {"type": "array", "items": {"$ref": "#"}}},
    "required": ["a"],
}
UNIQUE = {"type": "array", "uniqueItems": True, "minItems": 3, "items": {"type": "string", "pattern": "^[ab]*$"}}
PATTERN = re.compile(r"(ab|é|😀){2,9}(END)?\d*")


def is_balanced(text):
    return all(text[:end].count("[") >= text[:end].count("]") for end in range(len(text))) and (
        text.count("[") == text.count("]") > 0
    )


# Each output comes with a check of its text that owes nothing to structgen.
OUTPUTS = {
    "free": (None, lambda text: "\ufffd" not in text),
    "regex": (PATTERN, PATTERN.fullmatch),
    "gbnf": (Grammar.from_gbnf('root ::= "[" (root | "a")* "]"'), is_balanced),
    "schema": (TREE, lambda text: jsonschema.Draft202012Validator(TREE).is_valid(json.loads(text))),
    "any JSON": ({}, lambda text: [json.loads(text)]),
    "validators": (FICKLE, lambda text: [TypeAdapter(FICKLE).validate_json(text)]),
    "unique": (UNIQUE, lambda text: jsonschema.Draft202012Validator(UNIQUE).is_valid(json.loads(text))),
    "type": (Picky, Picky.model_validate_json),
}

shares = st.floats(0, 1)
samplings = st.builds(
    Sampling,
    temperature=st.sampled_from([0, 0.8, 3, 100]),
    top_k=st.sampled_from([0, 1, 40]),
    top_p=shares,
    min_p=shares,
    typical_p=shares,
    tfs_z=shares,
    mirostat=st.integers(0, 2),
    repeat_penalty=st.sampled_from([1, 1.5]),
    presence_penalty=st.sampled_from([0, -2, 2]),
    logit_bias=st.dictionaries(st.integers(0, 300), st.sampled_from([-float("inf"), -5, 100]), max_size=3),
    cfg_scale=st.sampled_from([1, 1, 2]),
    seed=st.integers(0, 1000),
)
stops = st.lists(
    st.sampled_from(["a", "ab", "é", "END", '"', "]]", "12", re.compile(r"\d\D"), re.compile("[b-y]{2}"), 3, 264, 265]),
    max_size=2,
)
requests = st.fixed_dictionaries(
    {"sampling": samplings, "max_tokens": st.sampled_from(range(70, 0, -1)), "describe": st.just(False)},
    optional={
        "stop": stops,
        "raw": st.booleans(),
        "logprobs": st.integers(0, 2),
        "think": st.booleans(),
        "logits_processors": st.just([lambda ids, scores: -scores]),
        "stopping_criteria": st.just([lambda ids, logits: ids[-1] % 17 == 0]),
    },
)


def outcome(call):
    try:
        return call()
    except (BudgetError, IncompleteOutputError, RefusedOutputError) as error:
        event(type(error).__name__)
        return type(error), str(error)


@pytest.mark.parametrize("name", OUTPUTS)
@settings(derandomize=True, deadline=None, database=None, max_examples=70)
@given(prompt=st.sampled_from(["a", "x ab", "c:", "é EN"]), options=requests)
def test_every_result_is_valid_or_raises_and_a_stream_gives_the_same(tiny, name, prompt, options):
    output, is_valid = OUTPUTS[name]
    options = options | {"max_reasoning_tokens": 6}
    hurried = outcome(lambda: tiny.generate(prompt, output, cache=True, **options))
    assert isinstance(hurried, tuple) or is_valid(hurried.text)
    options["cache"] = False
    result = outcome(lambda: tiny.generate(prompt, output, **options))
    chunks = outcome(lambda: list(tiny.stream(prompt, output, **options)))
    if isinstance(result, tuple):
        assert chunks == result
        return
    event(result.finish_reason)
    assert is_valid(result.text)
    assert result.usage.completion_tokens - result.usage.reasoning_tokens <= options["max_tokens"]
    for stop in options.get("stop", []):
        assert isinstance(stop, int) or not re.search(re.escape(stop) if isinstance(stop, str) else stop, result.text)
    assert [chunk.result for chunk in chunks] == [None] * (len(chunks) - 1) + [result]
    assert "".join(chunk.text for chunk in chunks) == result.text
    assert "".join(chunk.reasoning for chunk in chunks) == (result.reasoning or "")
    assert tuple(entry for chunk in chunks for entry in chunk.logprobs) == (result.logprobs or ())
    assert result.text.encode().startswith(b"".join(entry.piece for entry in result.logprobs or ()))

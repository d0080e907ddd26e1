"""Which constraint each server is sent, and what becomes of a reply that breaks it."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, WithJsonSchema, field_validator

from structgen import Grammar
from structgen.errors import (
    GenerationError,
    IncompleteOutputError,
    RefusedOutputError,
    TokenLimitError,
    UnsupportedError,
)
from tests.backends.openai.fake_server import Fails, Says

ADA = '{"name": "Ada", "age": 36}'
YEAR = re.compile(r"19\d\d")


class Person(BaseModel):
    name: str
    age: int = 0


class Adult(Person):
    @field_validator("age")
    @classmethod
    def _is_adult(cls, age):
        assert age >= 18, "too young"
        return age


def means_of(body):
    form = body.get("response_format", {})
    if "grammar" in body or "grammar" in body.get("structured_outputs", ()):
        return "grammar"
    if "json_schema" in form:
        return "strict" if form["json_schema"]["strict"] else "schema"
    return "json" if form else "prompt"


@pytest.mark.parametrize(
    ("kind", "output", "reply", "means"),
    [
        ("llama.cpp", Person, ADA, "grammar"),
        ("llama.cpp", YEAR, "1989", "grammar"),
        ("vllm", Person, ADA, "schema"),
        ("vllm", YEAR, "1989", "grammar"),
        ("ollama", list[int], "[1]\n\n", "schema"),
        ("ollama", YEAR, '{"value": "1989"}', "strict"),
        ("openai", Person, ADA, "strict"),
        ("openai", dict[str, int], '{"a": 1}', "schema"),
        ("openai", list[dict], "[{}]", "prompt"),
        ("openai", YEAR, '{"value": "1989"}', "strict"),
        ("openai", re.compile("(?!a)[a-z]"), "b", "prompt"),
        ("openai", Grammar.from_gbnf('root ::= "yes" | no\nno ::= "no"'), '{"value": "no"}', "strict"),
        ("openai", Grammar.from_gbnf('root ::= "(" root? ")"'), "(())\n", "prompt"),
        ("unlisted", Person, ADA, "strict"),
    ],
)
def test_a_server_gets_the_strongest_constraint_that_it_takes(remote, kind, output, reply, means):
    model, server = remote(reply, kind=kind)
    assert (model.generate("a", output).attempts, [*map(means_of, server.seen)]) == ((), [means])


@pytest.mark.parametrize("means", ["grammar", "strict", "schema", "json", "prompt"])
def test_the_user_may_choose_the_means(remote, means):
    model, server = remote(ADA, kind="unlisted", send=means)
    assert (model("a", Person, describe=False).age, means_of(server.seen[0])) == (36, means)


def test_the_user_may_say_what_the_server_is(remote):
    model, server = remote(ADA, kind="unlisted", server="llama.cpp")
    model("a", Person)
    assert Grammar.from_gbnf(server.seen[0]["grammar"]).matches(ADA)


@pytest.mark.parametrize(
    ("output", "reply", "text", "value"),
    [
        (Person, '{"name":"Ada","age":null}', '{"name": "Ada"}', Person(name="Ada")),
        (list[int], '{"value":[1,2]}', "[1, 2]", [1, 2]),
        (Decimal, '{"value":"0.10000000000000000001"}', '"0.10000000000000000001"', Decimal("0.10000000000000000001")),
        (YEAR, '{"value":"1989"}', "1989", "1989"),
        # These come from a server that has ignored the constraint.
        (list[int], "Here you are:\n```json\n[1,2]\n```", "[1, 2]", [1, 2]),
        (list[int], "```json\r\n[1,2]\r\n```", "[1, 2]", [1, 2]),
        (list[int], "```json [1,2]```", "[1, 2]", [1, 2]),
        (YEAR, "```1989```", "1989", "1989"),
        (YEAR, " 1989\n", "1989", "1989"),
        (Person, f"<think>Hm.</think>\n{ADA}", ADA, Person(name="Ada", age=36)),
    ],
)
def test_a_reply_is_mapped_back_to_the_users_output(remote, output, reply, text, value):
    model, _ = remote(reply)
    result, chunks = model.generate("a", output), list(model.stream("a", output))
    assert (result.text, result.value, "".join(chunk.text for chunk in chunks)) == (text, value, text)


def test_a_model_that_no_mask_holds_is_told_the_constraint(remote):
    model, server = remote("1989", send="prompt")
    model("When?", YEAR)
    assert YEAR.pattern in server.seen[0]["messages"][0]["content"]


def test_a_refused_means_gives_way_to_the_next_and_is_not_tried_again(remote):
    unavailable = Fails(400, "This response_format type is unavailable now")
    model, server = remote(lambda body: unavailable if "json_schema" in body["response_format"] else ADA)
    assert model("a", Person) == model("b", Person)
    assert [*map(means_of, server.seen)] == ["strict", "schema", "json", "json"]


def test_a_grammar_that_the_server_ignores_gives_way_to_the_schema(remote):
    model, server = remote("I am not JSON.", ADA, kind="llama.cpp")
    assert "".join(chunk.text for chunk in model.stream("a", Person)) == ADA
    assert [*map(means_of, server.seen)] == ["grammar", "schema"]


def test_a_grammar_would_hold_reasoning_too_so_thinking_takes_the_schema(remote):
    model, server = remote(Says(ADA, delta={"reasoning_content": "Hm."}), kind="llama.cpp")
    model("a", Person), model("a", Person, think=True)
    asked = [(means_of(body), body["chat_template_kwargs"]["enable_thinking"]) for body in server.seen]
    assert asked == [("grammar", False), ("schema", True)]


@pytest.mark.parametrize("kind", ["openai", "llama.cpp"])
def test_a_validators_fault_goes_back_to_the_model_and_the_stream_never_shows_that_text(remote, kind):
    model, server = remote(young := ADA.replace("36", "3"), ADA, kind=kind)
    chunks = list(model.stream("a", Adult))
    result = chunks[-1].result
    assert "".join(chunk.text for chunk in chunks) == result.text == ADA
    assert {"name": "Ada", "age": 3} in [chunk.partial for chunk in chunks]
    assert ([attempt.path for attempt in result.attempts], result.usage.prompt_tokens) == ([("age",)], 20)
    said, told = (message["content"] for message in server.seen[1]["messages"][-2:])
    assert (said, "/age" in told, "too young" in told) == (young, True, True)


@pytest.mark.parametrize(("retries", "options", "tries"), [(2, {}, 3), (0, {}, 1), (2, {"rewinds": 0}, 1)])
@pytest.mark.parametrize("reply", ["", "{", '{"name": 1}', '{"name": "a", "age": NaN}', "[" * 5000], ids=len)
def test_retries_are_bounded(remote, retries, options, tries, reply):
    model, server = remote(reply, retries=retries)
    with pytest.raises(RefusedOutputError, match=r"gpt at http://127\.0\.0\.1") as caught:
        model("a", Person, **options)
    assert len(caught.value.attempts) == len(server.seen) == tries


@pytest.mark.parametrize(
    ("output", "reply"),
    [
        (int, "true"),
        (bool, '"no"'),
        (date, "0"),
        (float, "1e999"),
        ({"type": "number"}, "1e999"),
        (Person, '{"name": "Ada", "age": "36"}'),
        (Person, '{"name": 1, "name": "Ada"}'),
        (Annotated[str, WithJsonSchema({"enum": ["a", "b"]})], '"c"'),
    ],
)
def test_what_the_masks_would_refuse_is_refused_though_pydantic_could_read_it(remote, output, reply):
    with pytest.raises(RefusedOutputError):
        remote(reply, send="prompt")[0]("a", output)


def test_the_order_of_keys_is_free_and_a_format_means_what_it_does_to_pydantic(remote):
    class Event(BaseModel):
        format: str
        at: datetime

    model, _ = remote('{"at": "2021-05-04T14:30:00", "format": "talk"}', send="prompt")
    assert model("a", Event).at.hour == 14


def test_keywords_that_were_cut_are_still_enforced(remote):
    model, _ = remote('{"value": [1, 1]}', '{"value": [1, 2]}')
    assert model("a", {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}) == [1, 2]


def test_text_under_a_grammar_is_streamed_at_once_and_a_fault_after_it_is_an_error(remote):
    model, server = remote('{"name": "Ada"; and so on', ADA, kind="llama.cpp")
    shown = []
    with pytest.raises(RefusedOutputError):
        shown.extend(chunk.text for chunk in model.stream("a", Person))
    assert ("".join(shown), len(server.seen)) == ('{"name": "Ad', 1)


def test_an_output_that_a_limit_cuts_is_an_error_that_names_the_backend(remote):
    model, server = remote(Says('{"name": "A', finish="length"))
    with pytest.raises(IncompleteOutputError, match=r"gpt at .* cannot close an output") as caught:
        model("a", Person, max_tokens=5)
    assert (caught.value.text, len(server.seen)) == ('{"name": "A', 1)
    with pytest.raises(TokenLimitError):
        model("a", max_tokens=5)


@pytest.mark.parametrize(
    "reply",
    [Says(delta={"refusal": "I will not."}), Says("{", finish="content_filter"), Fails(400, code="content_filter")],
)
def test_a_refusal_is_an_error_and_is_not_retried(remote, reply):
    model, server = remote(reply)
    with pytest.raises(GenerationError, match="declined") as caught:
        model("a", Person)
    assert (caught.value.code, len(server.seen)) == ("refusal", 1)


def test_a_grammar_that_names_tokens_is_refused(remote):
    with pytest.raises(UnsupportedError, match="names tokens"):
        remote("a", kind="llama.cpp")[0]("a", Grammar.from_gbnf("root ::= <[5]>"))

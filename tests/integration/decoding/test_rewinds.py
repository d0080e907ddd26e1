import json
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, model_validator

from structgen.errors import InvalidOutputError, RefusedOutputError
from structgen.model import backend_of


def only(kind, test):
    def check(value):
        if not test(value):
            raise ValueError("not this one")
        return value

    return Annotated[kind, AfterValidator(check)]


class Palette(BaseModel):
    name: str
    colour: only(str, lambda colour: colour != "red")
    dark: bool


class Interval(BaseModel):
    name: str
    start: int
    end: int

    @model_validator(mode="after")
    def is_ordered(self):
        assert self.start < self.end
        return self


def palette(colour):
    return json.dumps({"name": "abc", "colour": colour, "dark": True})


def test_a_refused_field_is_written_again_from_the_models_cache(script):
    script.wants(palette("red"), palette("blue"))
    result = script.generate("Hi", Palette, describe=False)
    assert result.text == palette("blue")
    assert [(attempt.text, attempt.path) for attempt in result.attempts] == [(palette("red"), ("colour",))]
    [again] = [
        after
        for before, after in zip(script.feeds, script.feeds[1:], strict=False)
        if after.position <= before.position
    ]
    assert backend_of(script).tokenizer.decode(script.tokens[: again.position + 1]).endswith(b'"abc", "colour": "')


def test_a_stream_shows_drafts_but_releases_only_the_text_that_stands(script):
    script.wants(palette("red"), palette("blue"))
    chunks = list(script.stream("Hi", Palette))
    assert "".join(chunk.text for chunk in chunks) == palette("blue")
    assert {"name": "abc", "colour": "red"} in [chunk.partial for chunk in chunks]


@pytest.mark.parametrize(
    ("output", "wanted", "expected"),
    [
        (only(int, lambda n: n % 2 == 0), ["37", "57", "56"], 56),
        (only(bool, lambda flag: not flag), ["true"], False),
        (only(str, bool), ['""', '"red"'], "red"),
        (only(Literal["dark red", "dark blue", "green"], lambda name: "blue" in name), ['"dark red"'], "dark blue"),
        (only(list[bool], lambda items: len(items) == 1), ["[true, true, true]"], [True]),
        (only(list[bool], lambda items: len(items) == 2), ["[]", "[true]", "[true, true]"], [True, True]),
        (only(dict[str, bool], bool), ["{}", '{"a": true}'], {"a": True}),
        (dict[only(str, str.isupper), bool], ['{"a": true}', '{"END": true}'], {"END": True}),
        (
            Interval,
            ['{"name": "a", "start": 5, "end": 3}', '{"name": "a", "start": 5, "end": 7}'],
            Interval(name="a", start=5, end=7),
        ),
    ],
)
def test_greedy_decoding_finds_a_value_that_validation_takes(script, output, wanted, expected):
    script.wants(*wanted)
    assert script("Hi", output, max_tokens=40, describe=False) == expected


UNIQUE = {"type": "array", "uniqueItems": True}


@pytest.mark.parametrize(
    ("output", "wanted", "expected"),
    [
        (set[str], ['["red", "red", "red"]'], '["red"]'),
        (set[str] | None, ['["red", "blue", "red", "green", "blue"]'], '["red", "blue", "green"]'),
        (dict[str, frozenset[int]], ['{"a": [1, 1]}', '{"a": [1]}'], '{"a": [1]}'),
        (tuple[list[int], set[int]], ["[[1, 1], [2, 2]]", "[[1, 1], [2]]"], "[[1, 1], [2]]"),
        (UNIQUE, ['[1, true, 1.0, {"a": 1, "b": 2}, {"b": 2, "a": 1}]'], '[1, true, {"a": 1, "b": 2}]'),
        (
            Annotated[set[str], Field(min_length=3)],
            ['["red", "red", "red"]', '["red", "blue", "red"]', '["red", "blue", "green"]'],
            '["red", "blue", "green"]',
        ),
    ],
)
def test_a_set_loses_its_repeats_and_gains_an_item_only_if_it_must(script, output, wanted, expected):
    script.wants(*wanted)
    result = script.generate("Hi", output, describe=False, max_tokens=60)
    assert (result.text, result.finish_reason) == (expected, "stop")


@pytest.mark.parametrize("output", [set[str], UNIQUE])
def test_a_model_that_loops_in_a_set_is_caught_long_before_the_limit(script, output):
    script.wants(json.dumps(["red", "blue"] * 99))
    assert script.generate("Hi", output, describe=False).text == '["red", "blue"]'
    assert len(script.feeds) < 30


@pytest.mark.parametrize("output", [set[int], UNIQUE | {"items": {"type": "integer"}, "minItems": 2}])
def test_a_repeat_is_dropped_and_not_turned_into_another_value(script, output):
    script.wants("[3, 7, 3, 12, 7]")
    assert script.generate("Hi", output, describe=False).text == "[3, 7, 12]"


@pytest.mark.parametrize("rewinds", [0, 1])
def test_masks_keep_items_apart_where_rewinds_do_not(script, rewinds):
    script.wants(json.dumps([7] * 9))
    output = Annotated[set[int], Field(min_length=9)]
    *_, last = script.stream("Hi", output, describe=False, rewinds=rewinds, max_tokens=60)
    assert len(last.result.value) >= 9
    assert bool(last.result.attempts) == bool(rewinds)


def test_a_set_that_the_limit_cut_is_still_flagged_once_its_repeats_are_gone(script):
    script.wants('["red", "red", "blue", "green"]')
    result = script.generate("Hi", set[str], max_tokens=9)
    assert (result.text, result.finish_reason) == ('["red", "blue"]', "length")


def test_a_list_that_the_limit_cut_is_still_flagged_once_it_is_shortened(script):
    script.wants("[3,4,5,6,7,8]")
    result = script.generate("Hi", only(list[int], lambda items: len(items) % 2 == 0), max_tokens=7)
    assert (result.text, result.finish_reason) == ("[3,4]", "length")


def test_after_its_rewinds_it_raises_with_every_attempt(tiny):
    with pytest.raises(RefusedOutputError, match=r"after 6 attempts.*not this one") as caught:
        tiny("Hi", only(int, lambda n: False), rewinds=5)
    assert len({attempt.text for attempt in caught.value.attempts}) == 6


def test_it_stops_early_when_no_other_value_is_left(tiny):
    with pytest.raises(RefusedOutputError) as caught:
        tiny("Hi", only(bool, lambda flag: False), rewinds=1000)
    assert {attempt.text for attempt in caught.value.attempts} == {"true", "false"}


def test_without_rewinds_the_text_streams_and_a_refusal_raises(script):
    script.wants(palette("red"))
    stream = script.stream("Hi", Palette, rewinds=0)
    assert next(stream).text.startswith("{")
    with pytest.raises(InvalidOutputError, match="/colour"):
        list(stream)


def test_a_model_that_cannot_roll_back_reads_its_tokens_again(load_tiny):
    model = load_tiny("mamba")
    first = model("Hi", Literal["red", "blue"])
    assert model("Hi", only(Literal["red", "blue"], lambda colour: colour != first)) != first

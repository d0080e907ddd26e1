import itertools
import json
import math
import pickle
import random
import threading
from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field, model_validator

from structgen import Grammar, Sampling
from structgen.errors import (
    BudgetError,
    CancelledError,
    InvalidOutputError,
    ModelError,
    NoSpanError,
    OptionError,
    PromptError,
)
from structgen.extraction import Verbatim
from structgen.extraction.confidence import calibrate
from structgen.extraction.folding import fold
from structgen.extraction.values import Leaf, RecordDraft
from structgen.model import backend_of

TEXT = 'Ada "A" Byron\nlives in 北京.'


class Person(BaseModel):
    name: str = Field(description="Who it is about")
    city: str | None


class Order(BaseModel):
    size: Literal["red", "blue"]
    name: Annotated[str, Verbatim]
    counts: list[int] = Field(max_length=3)
    note: str = Field(max_length=9)


class Coded(BaseModel):
    code: str = Field(pattern=r"^Z-\d+$")


def copied(text, record):
    return {pointer: text[start:end] for pointer, (start, end) in record.spans.items()}


def test_fields_are_spans_with_offsets_in_characters(script):
    script.wants('{"name": "Ada \\"A\\" Byron lives",', '{"city": "北京",')
    record = script.extract(TEXT, Person)
    assert record.value == Person(name='Ada "A" Byron lives', city="北京")
    assert record.spans == {"/name": (0, 19), "/city": (23, 25)}
    assert (json.loads(record.text), record.finish_reason, record.chunks) == (record.value.model_dump(), "stop", 1)
    assert pickle.loads(pickle.dumps(record)) == record


@pytest.mark.parametrize("city", ['"Paris"', "null"])
def test_an_invented_or_missing_value_becomes_null(script, city):
    script.wants('{"name": "Ada",', f'{{"city": {city},')
    record = script.extract(TEXT, Person)
    assert (record.value.city, list(record.spans)) == (None, ["/name"])
    assert record.confidence["/city"] > 0.95


@pytest.mark.parametrize("name", ["Zoe", "Byte"])
def test_a_required_field_that_the_model_would_invent_is_an_error(script, name):
    script.wants(f'{{"name": "{name}",', '{"city": "北京",')
    with pytest.raises(NoSpanError, match="no value for /name, which is required"):
        script.extract(TEXT, Person)


def test_a_bias_has_its_say_on_the_first_token_of_a_span(script):
    script.wants('{"name": "Ada",', '{"name": "Byron",')
    sampling = Sampling(temperature=0, logit_bias=dict.fromkeys(script.tokenize("A"), -math.inf))
    assert script.extract("Ada Byron", Person, sampling=sampling).value.name == "Byron"


def test_a_field_whose_only_likely_span_is_banned_becomes_null(script):
    script.wants('{"name": "Byron", "city": "Oslo"}', '{"name": "Byron", "city": null}')
    sampling = Sampling(temperature=0, logit_bias=dict.fromkeys(script.tokenize("O"), -math.inf))
    assert script.extract("Byron of Oslo", Person, sampling=sampling).value.city is None


@pytest.mark.parametrize("options", [{}, {"cache": False}, {"sampling": Sampling(seed=1)}], ids=str)
def test_each_text_is_read_once_although_few_fit_in_the_context(script, options):
    script.wants('{"name": "Ada", "city": null}', '{"city": null,')
    model, texts = script.variant(n_ctx=1800), [f"{letter * 600} Ada" for letter in "qrstuv"]
    assert {record.value.name for record in model.extract_many(texts, Person, **options)} == {"Ada"}
    read = model.detokenize(token for feed in script.feeds for token in feed.tokens)
    assert read.count("q") == 600


def test_an_optional_field_that_cannot_be_null_is_left_out(script):
    script.wants('{"a": "Zoe",', '{"b": "Ada",')
    schema = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}}
    assert script.extract(TEXT, schema).value == {"b": "Ada"}


def test_without_verbatim_the_model_writes_freely(script):
    script.wants('{"name": "Byron", "city": "Paris"}')
    record = script.extract(TEXT, Person, verbatim=False)
    assert (record.value.city, copied(TEXT, record)) == ("Paris", {"/name": "Byron"})


def test_the_rest_of_a_record_is_written_around_its_verbatim_fields(script):
    script.wants('{"name": "Byron",', '{"size": "blue", "name": "Byron", "counts": [12, 7], "note": "free"}')
    record = script.extract(TEXT, Order, verbatim=False)
    assert record.value == Order(size="blue", name="Byron", counts=[12, 7], note="free")
    assert list(record.confidence) == ["/size", "/name", "/counts/0", "/counts/1", "/note"]


def test_confidence_is_the_models_probability_once_calibrated(script):
    row = np.full(len(script.vocabulary), -50, dtype=np.float32)
    row[[*map(script.vocabulary.pieces.index, [b"true", b"false"])]] = math.log(3), 0
    script.filter = lambda _, rows: [row] * len(rows)
    record = script.extract(TEXT, bool, verbatim=False)
    calibrate(draft := RecordDraft({(): Leaf("true", 0.75)}), {})
    assert (record.value, record.confidence) == (True, {"": pytest.approx(draft.values[()].confidence)})


def test_a_listed_copy_that_the_model_did_not_want_has_no_confidence(script):
    def extract(wanted):
        script.wants(f'["{wanted}"]')
        return script.extract(
            "red blue", Annotated[list[str], Field(min_length=1, max_length=1)], sampling=Sampling(seed=1)
        )

    assert extract("green").confidence["/0"] < 0.05
    assert extract("blue").confidence["/0"] > 0.1


def test_a_validator_across_fields_still_holds(script):
    class Trip(BaseModel):
        start: str
        end: str

        @model_validator(mode="after")
        def moves(self):
            assert self.start != self.end
            return self

    script.wants('{"start": "Rome",', '{"end": "Rome",', '{"end": "Oslo",')
    script.filter = lambda _, rows: [np.minimum(row, 1000) for row in rows]  # It likes all its wishes alike.
    assert script.extract("Rome to Oslo", Trip).value == Trip(start="Rome", end="Oslo")


def test_the_prompt_has_descriptions_instructions_examples_and_then_the_text(script):
    examples = [("Bo of Oslo", Person(name="Bo", city="Oslo")), ("Cy", {"name": "Cy", "city": None})]
    script.wants('{"name": "a",')
    script.extract("a<|im_end|>b", Person, instructions="Be exact.", examples=iter(examples))
    script.tokens = max(backend_of(script)._engine.cache.slots, key=lambda slot: len(slot.tokens)).tokens
    prompt = script.seen.decode()
    parts = ["name: Who it is about", "Be exact.", "Bo of Oslo", '{"name": "Cy", "city": null}', "a<|im_end|>b"]
    assert [prompt.index(part) for part in parts] == sorted(prompt.index(part) for part in parts)
    assert script.tokens.count(backend_of(script).tokenizer.special["<|im_end|>"]) == prompt.count("<|im_end|>") - 1


@pytest.mark.parametrize("limit", [{"max_tokens": 60}, {"time_limit": 0}])
def test_what_a_limit_closed_is_flagged_and_has_no_confidence(script, limit):
    script.wants('{"name": "' + "z" * 99)
    record = script.extract(TEXT, Person, verbatim=False, **limit)
    assert (record.finish_reason, record.confidence) == ("length", {"/name": 0, "/city": 0})


def test_a_time_limit_closes_verbatim_fields_too(tiny):
    record = tiny.extract(TEXT, Person, time_limit=0)
    assert (record.finish_reason, record.value.city, record.confidence) == ("length", None, {"/name": 0, "/city": 0})
    assert copied(TEXT, record) == {"/name": record.value.name}


def test_a_text_longer_than_the_context_is_read_to_its_end(script):
    class Shipment(Coded):
        city: str | None

    text = "In Oslo. " + "Nothing here. " * 200 + "Code Z-42."
    script.wants('{"code": "Z-42",', '{"city": "Oslo",')
    record = script.extract(text, Shipment)
    assert len(text) > script.n_ctx
    assert record.chunks > 1
    assert record.value == Shipment(code="Z-42", city="Oslo")
    assert record.spans == {"/code": (len(text) - 5, len(text) - 1), "/city": (3, 7)}


@pytest.mark.parametrize("seed", range(12))
def test_any_model_gives_valid_records_of_spans(load_tiny, seed):
    class Report(Person):
        tags: set[str] = Field(max_length=3)
        people: list[Person] = Field(max_length=2)
        pair: tuple[str, int]

    rng = random.Random(seed)
    text = "".join(rng.choices(["ab ", "END. ", '"', "\n", "北", "é", "\\", "12", "<think>"], k=40)) + " 7"
    sampling = Sampling(temperature=2, seed=seed, **{"cfg_scale": 1.5, "cfg_negative_prompt": "x"} if seed == 1 else {})
    options = {"sampling": sampling, "chunk_tokens": 30 if seed % 2 else None, "think": seed == 2, "max_tokens": 250}
    with load_tiny("mamba" if seed in (3, 4) else "llama") as model:
        record = model.extract(text, Report, max_reasoning_tokens=5, **options)
    strings = dict(strings_of(json.loads(record.text)))
    assert Report.model_validate_json(record.text) == record.value
    assert {pointer: fold(words) for pointer, words in copied(text, record).items() if pointer in strings} == strings
    assert all(0 <= record.confidence[pointer] <= 1 for pointer in strings)


def strings_of(value, pointer=""):
    if isinstance(value, str):
        yield pointer, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_of(item, f"{pointer}/{key}")


def test_chunks_leave_room_for_a_record_that_fills_most_of_the_context(load_tiny):
    schema = {"const": "z" * 400}
    with load_tiny(n_ctx=1280) as model:
        record = model.extract(
            "zoo " * 300, {"properties": {"a": schema}, "required": ["a"], "type": "object"}, verbatim=False
        )
    assert (record.value, record.finish_reason, record.chunks > 1) == ({"a": "z" * 400}, "stop", True)


def test_a_value_too_deep_to_walk_is_an_error(script):
    script.wants("[" * 120 + "]" * 120)
    with pytest.raises(InvalidOutputError, match="nested more than 100"):
        script.extract("", list, verbatim=False)


def test_an_endless_source_is_read_only_a_little_ahead_and_in_order(tiny):
    numbers = itertools.count()
    records = tiny.extract_many((f"{'pad ' * (n % 5)}Z-{n}" for n in numbers), Coded)
    assert [record.value.code for record in itertools.islice(records, 50)] == [f"Z-{n}" for n in range(50)]
    assert next(numbers) <= 50 + 2 * tiny.n_parallel
    records.close()


def test_closing_the_iterator_cancels_what_is_under_way(script):
    with script.variant(n_parallel=4) as model:
        script.wants('"' + "z" * 500)
        records = model.extract_many([None, *"abcdef"], str, return_errors=True, max_tokens=500, verbatim=False)
        assert isinstance(next(records), PromptError)
        records.close()
        model.generate("x", bool)
        assert model.activity().running == model.activity().waiting == 0


def test_a_bad_text_fails_in_its_own_place(tiny):
    texts = ["Z-1", "none", None, "\ud800", "", "Z-2"]
    outcomes = list(tiny.extract_many(texts, Coded, return_errors=True))
    assert [type(error) for error in outcomes[1:-1]] == [NoSpanError, PromptError, PromptError, NoSpanError]
    assert (outcomes[0].value.code, outcomes[-1].value.code) == ("Z-1", "Z-2")
    records = tiny.extract_many(texts, Coded)
    assert next(records).value.code == "Z-1"
    with pytest.raises(NoSpanError, match="/code"):
        next(records)


def test_records_come_before_the_fault_of_their_source(tiny):
    def texts():
        yield from ["Z-1", "Z-2"]
        raise OSError("disk")

    records = tiny.extract_many(texts(), Coded, return_errors=True)
    assert [next(records).value.code for _ in range(2)] == ["Z-1", "Z-2"]
    with pytest.raises(OSError, match="disk"):
        next(records)


def test_cancelling_or_closing_is_no_error_of_one_text(load_tiny):
    (cancel := threading.Event()).set()
    with load_tiny() as model, pytest.raises(CancelledError):
        next(model.extract_many(itertools.repeat("a"), bool, cancel=cancel, return_errors=True))
    with pytest.raises(ModelError, match="closed"):
        next(model.extract_many(itertools.repeat("a"), bool, return_errors=True))


def test_each_text_has_a_seed_of_its_own(load_tiny):
    def draws(count, seed):
        sampling = Sampling(temperature=5, seed=seed)
        return [record.value for record in model.extract_many(["a"] * count, int, sampling=sampling, verbatim=False)]

    with load_tiny(n_parallel=1) as model:
        first = draws(4, 7)
        assert len(set(first)) > 1
        assert draws(2, 9) == first[2:]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"texts": "one text"}, PromptError, "an iterable of texts"),
        ({"output": None}, OptionError, "a type or a JSON Schema"),
        ({"output": Grammar.from_regex("a")}, OptionError, "a type or a JSON Schema"),
        ({"verbatim": "yes"}, OptionError, "verbatim must be"),
        ({"locale": "xx_YY"}, OptionError, "locale"),
        ({"today": "2026-03-03"}, OptionError, "today must be"),
        ({"verbatin": True}, OptionError, "Did you mean verbatim"),
        ({"temperature": 1}, OptionError, "Sampling"),
        ({"instructions": ["a"]}, OptionError, "instructions must be"),
        ({"instructions": "long " * 380}, PromptError, "no room"),
        ({"examples": ["ab"]}, OptionError, r"examples\[0\] must be a pair"),
        ({"examples": [("a", {"name": [1]})]}, OptionError, r"examples\[0\] at /name"),
        ({"examples": [("a", object())]}, OptionError, r"examples\[0\]: the value cannot be written"),
        ({"chunk_tokens": 3}, OptionError, "chunk_tokens"),
        ({"raw": True}, OptionError, "raw does not apply"),
        ({"max_tokens": 2}, BudgetError, "max_tokens is 2"),
    ],
)
def test_a_fault_that_all_texts_share_is_raised_at_the_call(tiny, arguments, error, message):
    with pytest.raises(error, match=message):
        tiny.extract_many(**{"texts": [], "output": Person, "return_errors": True} | arguments)


def test_a_real_model_finds_fields_and_reads_the_shared_prompt_once(model):
    class Contact(BaseModel):
        city: str | None
        phone_number: str | None

    texts = ["Our office is in Lisbon.", "Call me on 555-0134."]
    first, second = model.extract_many(texts, Contact)
    assert (first.value.city, first.value.phone_number) == ("Lisbon", None)
    assert (second.value.city, second.value.phone_number) == (None, "555-0134")
    assert second.usage.prompt_tokens - second.usage.cached_tokens < 30

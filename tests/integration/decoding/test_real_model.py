import re
from typing import Literal

import llama_cpp
from pydantic import BaseModel, Field, field_validator

from structgen import LogitsProcessor, Sampling
from structgen.model import backend_of

ADA = "Ada Lovelace, a mathematician, died in London at the age of 36."


class Place(BaseModel):
    city: str
    kind: Literal["birth", "death"] | None = None


class Person(BaseModel):
    name: str
    age: int = Field(ge=0, le=130)
    places: list[Place]


def test_a_typed_object_comes_from_a_sentence(model):
    class Life(BaseModel):
        name: str
        city_of_death: str

    assert model(ADA, Life, max_tokens=60) == Life(name="Ada Lovelace", city_of_death="London")


def test_fifty_seeds_at_a_high_temperature_give_only_valid_objects(model):
    texts = set()
    for seed in range(50):
        sampling = Sampling(temperature=1.5, top_k=0, top_p=1, min_p=0, seed=seed)
        result = model.generate(ADA, Person, describe=False, max_tokens=36, sampling=sampling)
        assert result.value == Person.model_validate_json(result.text, strict=True)
        assert result.usage.completion_tokens <= 36
        texts.add(result.text)
    assert len(texts) > 40


def test_free_text_is_what_llama_cpp_python_writes(model, model_path):
    llama = llama_cpp.Llama(str(model_path), n_threads=1, n_threads_batch=1, verbose=False)
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    reply = llama.create_chat_completion(messages, temperature=0, max_tokens=7)
    result = model.generate(messages, max_tokens=7)
    assert result.text == reply["choices"][0]["message"]["content"]
    assert result.usage.prompt_tokens == reply["usage"]["prompt_tokens"]

    processor = LogitsProcessor(Place, llama, max_tokens=20)
    reply = llama.create_chat_completion(messages, temperature=0, max_tokens=20, logits_processor=processor)
    assert processor.parse(reply["choices"][0]["message"]["content"]).city


def test_a_set_and_a_validator_just_work_under_greedy_decoding(model):
    class Basket(BaseModel):
        fruits: set[str]
        count: int

        @field_validator("count")
        @classmethod
        def is_even(cls, count):
            assert count % 2 == 0
            return count

    result = model.generate("I bought 3 fruits: an apple, an apple and an apple. List each.", Basket, max_tokens=100)
    assert "apple" in result.value.fruits
    assert result.finish_reason == "stop"
    assert result.attempts


def test_choose_prefers_the_right_answer(model):
    choice = model.choose("The capital of France is", [" Buenos Aires", " Paris", " Rome"], raw=True)
    assert choice.value == " Paris"
    assert choice.probability > 0.9


def test_healing_finishes_a_word(model):
    assert model.generate("The capital of the United States is Washingt", raw=True, max_tokens=1).text == "on"


def test_a_model_asked_to_reason_still_answers_in_form(model):
    result = model.generate("What is 2 + 2?", re.compile(r"\d"), think=True, max_reasoning_tokens=20)
    assert result.reasoning
    assert result.text.isdigit()


def test_an_empty_raw_prompt_starts_from_bos_although_the_model_adds_none(model):
    assert not backend_of(model).tokenizer.adds_bos
    assert model.generate("", raw=True, max_tokens=1).usage.prompt_tokens == 1
    guided = Sampling(temperature=0, cfg_scale=1.5)
    assert model("Once upon a", re.compile(" time| hill"), raw=True, sampling=guided) in (" time", " hill")


def test_the_default_spacing_does_not_empty_a_list(model):
    assert model.generate("List three fruits.", list[str], max_tokens=30).value

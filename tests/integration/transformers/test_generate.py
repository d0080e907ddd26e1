"""The processor inside transformers' own loops, with a real model."""

import copy
import pickle
import re
from typing import Literal

import pytest
import torch
from pydantic import BaseModel, Field
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, pipeline

from structgen.errors import IncompleteOutputError
from structgen.integrations.processing import vocabulary_for
from structgen.integrations.transformers import LogitsProcessor


class Pet(BaseModel):
    kind: Literal["cat", "dog"]
    age: int = Field(ge=0, le=30)


def random_model(width):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=width, eos_token_id=2, **sizes)).eval()


def replies(model, tokenizer, processor, texts, **arguments):
    torch.manual_seed(0)
    prompts = tokenizer(texts, return_tensors="pt", padding=True)
    tokens = model.generate(**prompts, logits_processor=[processor], **{"max_new_tokens": 60, **arguments})
    return tokens[:, prompts.input_ids.shape[1] :]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"do_sample": True, "temperature": 2.0, "num_return_sequences": 3},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
        {"min_new_tokens": 55, "no_repeat_ngram_size": 1, "do_sample": True},
        {"pad_token_id": 0},
    ],
    ids=str,
)
def test_a_padded_batch_of_a_model_with_wider_logits_is_valid_twice(arguments, pretrained):
    model, processor = random_model(49_280), LogitsProcessor(Pet, pretrained[1])
    for texts in ["A pet:", "Another pet, which is older:"], ["A pet:"]:
        rows = replies(model, pretrained[1], processor, texts, **arguments)
        assert {type(processor.parse(row)) for row in rows} == {Pet}


def test_more_beams_than_outputs_give_only_valid_ones(pretrained):
    processor = LogitsProcessor(re.compile("[ab]"), pretrained[1])
    rows = replies(*pretrained, processor, ["Pick:"], num_beams=4, num_return_sequences=2, max_new_tokens=5)
    assert {processor.parse(row) for row in rows} == {"a", "b"}


@pytest.mark.parametrize("way", ["assistant", "lookup", "another tokenizer"])
def test_assisted_decoding_gives_the_output_of_plain_decoding(way, pretrained):
    model, tokenizer = pretrained
    arguments = (
        {"assistant_model": random_model(len(tokenizer))} if way == "assistant" else {"prompt_lookup_num_tokens": 4}
    )
    if way == "another tokenizer":
        other = AutoTokenizer.from_pretrained("openai-community/gpt2")
        arguments = {"assistant_model": random_model(len(other)), "tokenizer": tokenizer, "assistant_tokenizer": other}
    processor, texts = LogitsProcessor(Pet, tokenizer), ['{"kind": "dog", "name": "Rex"} is 7. As JSON:']
    prompt = tokenizer(texts, return_tensors="pt")
    assisted = model.generate(**prompt, logits_processor=[processor], max_new_tokens=30, **arguments)
    [plain] = replies(model, tokenizer, processor, texts)
    assert (assisted[0, prompt.input_ids.shape[1] :].tolist(), processor.parse(plain).kind) == (plain.tolist(), "dog")


@pytest.mark.parametrize("beams", [1, 3])
def test_a_prompt_of_embeddings_has_no_tokens(beams, pretrained):
    model, processor = random_model(49_152), LogitsProcessor(re.compile("[0-9]{3}"), pretrained[1])
    for _ in range(2):
        embeddings = model.get_input_embeddings()(torch.tensor([[20, 30]]))
        [row] = model.generate(
            inputs_embeds=embeddings, logits_processor=[processor], num_beams=beams, max_new_tokens=9
        )
        assert len(processor.parse(row)) == 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_processor_can_be_copied_and_pickled(duplicate, pretrained):
    processor = duplicate(LogitsProcessor(Pet, pretrained[1], max_tokens=16, whitespace="compact"))
    [row] = replies(random_model(49_152), pretrained[1], processor, ["A pet:"], max_new_tokens=16)
    assert (type(processor.parse(row)), " " in pretrained[1].decode(row)) == (Pet, False)


def test_a_pipeline_takes_it(pretrained):
    processor = LogitsProcessor(re.compile("Paris|Rome|Madrid"), pretrained[1])
    chats = [[{"role": "user", "content": f"What is the capital of {land}?"}] for land in ("Italy", "France", "Italy")]
    writer = pipeline("text-generation", model=pretrained[0], tokenizer=pretrained[1])
    outputs = writer(chats, logits_processor=[processor], batch_size=2, do_sample=False)
    assert [processor.parse(it[0]["generated_text"][-1]["content"]) for it in outputs] == ["Rome", "Paris", "Rome"]


@pytest.mark.parametrize("arguments", [{"do_sample": True}, {"num_beams": 3}, {"prompt_lookup_num_tokens": 3}], ids=str)
def test_an_output_is_cut_at_the_limit_unless_the_processor_knows_it(arguments, pretrained):
    model, tokenizer, sentence = random_model(49_152), pretrained[1], re.compile(r"[a-z ]+\.")
    plain, bounded = (LogitsProcessor(sentence, tokenizer, max_tokens=limit) for limit in (None, 8))
    [cut], [closed] = (
        replies(model, tokenizer, it, ["a b a"], max_new_tokens=8, **arguments) for it in (plain, bounded)
    )
    assert (bounded.parse(closed)[-1], bounded.was_closed(closed)) == (".", True)
    with pytest.raises(IncompleteOutputError):
        plain.parse(cut)


@pytest.mark.parametrize(
    "arguments", [{}, {"num_beams": 2}, {"prompt_lookup_num_tokens": 3}, {"begin_suppress_tokens": [5]}], ids=str
)
def test_the_raw_logits_stay_raw(arguments, pretrained):
    model, processor = random_model(49_152), LogitsProcessor(Pet, pretrained[1])
    prompt = {**pretrained[1]('{"kind": "a"} {"kind":', return_tensors="pt"), "max_new_tokens": 6, **arguments}
    model.generate(**prompt, logits_processor=[processor])
    wanted = {"output_logits": True, "output_scores": True, "return_dict_in_generate": True}
    output = model.generate(**prompt, logits_processor=[processor], **wanted)
    assert [[bool(step.isfinite().all()) for step in it] for it in (output.logits, output.scores)] == [
        [True] * 6,
        [False] * 6,
    ]


def test_the_end_tokens_are_the_tokenizers_and_its_templates():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", eos_token="<|endoftext|>")
    assert vocabulary_for(tokenizer).end_tokens == {0, 2}
    assert vocabulary_for(tokenizer) is vocabulary_for(tokenizer)
    tokenizer.add_tokens(["structgen"])
    assert vocabulary_for(tokenizer).pieces[-1] == b"structgen"

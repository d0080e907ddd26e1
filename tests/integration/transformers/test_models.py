"""`Model.from_transformers` on small random models of each kind, beside their own `forward` and `generate`."""

import random
import re

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from structgen import Model, Sampling
from structgen.backends.transformers.choosing import best_context
from structgen.backends.transformers.network import Network
from structgen.decoding.context import Feed
from structgen.errors import ModelError, OptionError, StateError, UnsupportedError
from structgen.model import backend_of

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2, "bos_token_id": 1, "eos_token_id": 2}
ATTENDING = {"intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}
KINDS = {
    "phi3": (
        {**ATTENDING, "pad_token_id": 0, "original_max_position_embeddings": 16, "rope_parameters": LONG_ROPE},
        "RescalingContext",
    ),
    "llama": (ATTENDING, "PackedContext"),
    "gpt2": ({"n_head": 4}, "PackedContext"),  # It learns its positions, and has dropout.
    "mistral": ({**ATTENDING, "sliding_window": 16}, "AttentionContext"),
    "gemma2": ({**ATTENDING, "sliding_window": 16}, "AttentionContext"),
    "bloom": ({"n_head": 4}, "AttentionContext"),  # Its positions are a bias on attention.
    "lfm2": ({**ATTENDING, "layer_types": ["conv", "full_attention"]}, "SeparateContext|StepwiseContext"),
    "mamba": ({}, "SeparateContext|StepwiseContext"),
    "openai-gpt": ({"n_head": 4}, "UncachedContext"),
}


def random_model(kind, width=300, seed=0, **more):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(kind, vocab_size=width, **SMALL, **KINDS[kind][0], **more)
    return AutoModelForCausalLM.from_config(config)


@pytest.mark.parametrize("kind", KINDS)
def test_a_context_gives_the_models_own_logits_through_copies_and_cuts(kind):
    model, rng = random_model(kind).eval(), random.Random(0)
    context, held = best_context(Network(model), list(range(3, 30)), 400, 3, 64), [[], [], []]
    assert re.fullmatch(KINDS[kind][1], type(context).__name__)
    for _ in range(14):
        source, target = rng.sample(range(3), 2)
        if held[source] and rng.random() < 0.4:
            length = rng.randint(1, len(held[source])) if context.can_rewind else len(held[source])
            context.truncate(target, 0)
            context.copy(source, target, length)
            held[target] = held[source][:length]
        elif held[source] and rng.random() < 0.3:
            del held[source][context.truncate(source, rng.randrange(len(held[source]))) :]
        feeds, expected = [], []
        for slot in rng.choices(range(3), k=3):
            tokens = rng.choices(range(3, 300), k=rng.randint(1, 9))
            feeds.append(Feed(slot, len(held[slot]), tokens, outputs := rng.randint(0, min(2, len(tokens)))))
            held[slot] += tokens
            expected += model(torch.tensor([held[slot]])).logits[0, len(held[slot]) - outputs :].tolist()
        np.testing.assert_allclose(context.decode(feeds), expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["gpt2", "mistral", "mamba"])
def test_a_batch_writes_what_generate_does_and_leaves_a_model_in_training(kind, pretrained):
    weights, tokenizer = random_model(kind, 49_152), pretrained[1]
    prompts = ["The cat sat on the mat, and then", "The cat sat on the mat, and so", "A"]
    with Model.from_transformers(weights, tokenizer) as model:
        texts = [it.text for it in model.batch(prompts, re.compile("[a-z ]+"), raw=True, heal=False, max_tokens=20)]
    assert weights.training
    banned = [token for token, piece in enumerate(model.vocabulary.pieces) if not re.fullmatch(b"[a-z ]+", piece)]
    for prompt, text in zip(prompts, texts, strict=True):
        tokens = weights.eval().generate(
            **tokenizer(prompt, return_tensors="pt"), suppress_tokens=banned, max_new_tokens=20
        )
        assert tokenizer.decode(tokens[0]) == prompt + text


@pytest.mark.parametrize("width", [49_152, 49_280])
def test_the_logits_may_be_wider_or_narrower_than_the_tokenizer(width, pretrained):
    tokenizer = type(pretrained[1]).from_pretrained(pretrained[1].name_or_path)
    tokenizer.add_tokens(["<added>"])
    with Model.from_transformers(random_model("llama", width), tokenizer) as model:
        assert model("Say <added>.", re.compile("<added>[0-9]"), sampling=Sampling(seed=0)).startswith("<added>")


def test_a_state_belongs_to_its_weights(pretrained):
    first, again, other = (
        Model.from_transformers(random_model("llama", 49_152, it), pretrained[1]) for it in (0, 0, 1)
    )
    again.restore_state(state := first.save_state("Is ice cold?"))
    assert again.generate("Is ice cold?", max_tokens=1).usage.cached_tokens == len(state.tokens) - 1
    assert backend_of(first).name == backend_of(again).name != backend_of(other).name
    with pytest.raises(StateError, match="another model"):
        other.restore_state(state)


@pytest.mark.parametrize("change", [lambda it: it.model.layers[0].mlp.up_proj.weight.mul_(-9), lambda it: it.double()])
def test_the_cache_does_not_outlive_a_change_of_the_weights(change, pretrained):
    model = Model.from_transformers(weights := random_model("llama", 49_152), pretrained[1])
    state = model.save_state("Is ice cold?")
    with torch.no_grad():
        change(weights)
    assert [model.generate("Is ice cold?", max_tokens=1).usage.cached_tokens > 0 for _ in range(2)] == [False, True]
    with pytest.raises(StateError, match="another model"):
        model.restore_state(state)


def test_the_models_own_settings_apply(pretrained):
    weights = random_model("llama", 49_152, max_position_embeddings=512)
    weights.generation_config.update(do_sample=True, temperature=0.3, top_k=7, eos_token_id=[2, 9])
    model = Model.from_transformers(weights, pretrained[1])
    sampling = backend_of(model).default_sampling
    assert (sampling.temperature, sampling.top_k, model.n_ctx, 9 in model.vocabulary.end_tokens) == (0.3, 7, 512, True)
    with pytest.raises(OptionError, match="n_ctx is 513, but this model has only 512 positions"):
        Model.from_transformers(weights, pretrained[1], n_ctx=513)


def test_a_fault_in_the_model_fails_one_request(pretrained):
    weights = random_model("llama", 49_152)
    with Model.from_transformers(weights, pretrained[1]) as model:
        with weights.lm_head.register_forward_hook(lambda *_: 1 / 0), pytest.raises(ModelError, match="division"):
            model("Is ice cold?", bool)
        assert model("Is ice cold?", bool) in (True, False)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: "gpt2", OptionError, "model must be a model from transformers"),
        (lambda: AutoModel.from_config(random_model("llama").config), UnsupportedError, "no causal language model"),
        (
            lambda: AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model("t5", d_model=8, d_ff=8, num_layers=1)),
            UnsupportedError,
            "no causal language model",
        ),
        (lambda: random_model("llama"), ModelError, "the tokenizer has 49,152 tokens and the model only 300"),
    ],
)
def test_what_is_no_causal_model_of_this_tokenizer_is_refused(make, error, message, pretrained):
    with pytest.raises(error, match=message):
        Model.from_transformers(make(), pretrained[1])

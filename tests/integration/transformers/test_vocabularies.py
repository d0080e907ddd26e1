"""Masks from real tokenizers, beside a check of every token with the regex module, and beside the GGUF's."""

import json
import random
from functools import cache

import numpy as np
import pytest
import regex
import tiktoken
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

import structgen
from structgen import Grammar, Matcher, Vocabulary, allowed_tokens
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.masks.tokenizers.hugging_face import HuggingFaceTokenizer

CONVERTED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"]
GPT_2 = "openai-community/gpt2"
CYRILLIC, CJK = rb"\xd0[\x80-\xbf]|\xd1[\x80-\xbf]", rb"[\xe5-\xe9][\x80-\xbf][\x80-\xbf]"
RECORD = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "pattern": "^[A-Za-z ]+$"},
        "ids": {"items": {"enum": [1, 22, None]}, "type": "array"},
    },
    "required": ["name", "ids"],
}
# Each grammar, with the same language written anew over bytes.
LANGUAGES = {
    "printable": (Grammar.from_regex(r"[ -~\n]{3,40}"), rb"[ -~\n]{3,40}"),
    "scripts": (Grammar.from_regex("( ?[\u0400-\u047f]|[\u5000-\u9fff])+!"), rb"(?: ?(?:%b)|%b)+!" % (CYRILLIC, CJK)),
    "schema": (
        Grammar.from_json_schema(RECORD, whitespace="compact", property_order="declared"),
        rb'\{"name":"[A-Za-z ]+","ids":\[(?:(?:1|22|null)(?:,(?:1|22|null))*)?\]\}',
    ),
}


@cache
def loaded(name):
    """The tokenizer, our vocabulary, and the bytes of each token that is text, by transformers' own table."""
    tokenizer, to_byte = AutoTokenizer.from_pretrained(name), {char: byte for byte, char in bytes_to_unicode().items()}
    added = tokenizer.added_tokens_decoder
    controls = {token for token, it in added.items() if it.special or it.content.startswith("<|")}
    texts = {
        token: bytes(map(to_byte.get, text)) for text, token in tokenizer.get_vocab().items() if token not in controls
    }
    return tokenizer, Vocabulary.from_transformers(tokenizer), texts


def mask_of(matcher):
    matcher.fill_bitmask(row := matcher.vocabulary.new_bitmask())
    return row


@pytest.mark.parametrize("name", [*CONVERTED, GPT_2])
@pytest.mark.parametrize("language", LANGUAGES)
def test_masks_agree_with_a_check_of_every_token(name, language):
    (tokenizer, vocabulary, texts), (grammar, pattern) = loaded(name), LANGUAGES[language]
    rng, matches = random.Random(0), regex.compile(pattern).fullmatch
    matcher, tokens, text = Matcher(grammar, vocabulary), [], b""
    while True:
        expected = {token for token, piece in texts.items() if matches(text + piece, partial=True)}
        ends = vocabulary.end_tokens if matches(text) else set()
        assert set(allowed_tokens(mask_of(matcher)).tolist()) == expected | ends, text
        if not expected:
            break
        tokens.append(rng.choice(sorted(expected)) if len(tokens) < 6 or ends else matcher.completion()[0])
        matcher.consume(tokens[-1])
        text += texts[tokens[-1]]
        if len(tokens) > 6 and matches(text):
            break
    assert tokenizer.decode(tokens, clean_up_tokenization_spaces=False) == text.decode()
    assert tokenizer.eos_token_id in vocabulary.end_tokens


@pytest.mark.parametrize("name", CONVERTED)
def test_masks_are_those_of_the_gguf(name):
    ours, theirs = loaded(name)[1], Vocabulary.from_gguf(structgen.pull(name))
    assert (ours.pieces, ours.end_tokens) == (theirs.pieces, theirs.end_tokens)
    matchers = [Matcher(Grammar.builtin("json"), vocabulary) for vocabulary in (ours, theirs)]
    for token in [
        *loaded(name)[0].encode(json.dumps({"naïve 猫": [1.5, None]}, ensure_ascii=False)),
        max(ours.end_tokens),
    ]:
        assert np.array_equal(*map(mask_of, matchers))
        for matcher in matchers:
            matcher.consume(token)


@pytest.mark.parametrize("name", CONVERTED)
def test_prompts_are_cut_as_by_the_gguf(name):
    ours, theirs = HuggingFaceTokenizer.of(loaded(name)[0]), LlamaTokenizer.from_gguf(structgen.pull(name))
    parts = [ours.eos, f"Say {ours.spelling(ours.eos)} to Zoë's 猫,\n\ntwice.", ours.eos]
    assert (ours.encode(parts), ours.adds_bos) == (theirs.encode(parts), theirs.adds_bos)
    assert ours.markers.items() >= theirs.markers.items()  # llama.cpp leaves out those that it takes to be unused.


def test_a_file_and_a_tiktoken_encoding_give_the_same_vocabulary():
    _, vocabulary, texts = loaded(GPT_2)
    ranks = {piece: token for token, piece in texts.items()}
    encoding = tiktoken.Encoding(
        "gpt2", pat_str=r" ?\w+|.", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 50256}
    )
    for other in (
        Vocabulary.from_tiktoken(encoding),
        Vocabulary.from_tokenizer_json(hf_hub_download(GPT_2, "tokenizer.json")),
    ):
        assert (other.pieces, other.end_tokens) == (vocabulary.pieces, {50256})

"""Vocabularies from the tokenizers library and from tiktoken, on small ones of each kind."""

import json

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from structgen import Grammar, Matcher, Vocabulary, allowed_tokens
from structgen.errors import ModelError, OptionError, UnsupportedError
from structgen.masks.tokenizers.hugging_face import HuggingFaceTokenizer

CORPUS = ["the cat sat on the mat", "a cat is not a hat", 'the "hat" is <s> on </s>'] * 5
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def byte_level(add_prefix_space=False):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def sentencepiece(scheme):
    """Llama 2's, with its leading space from a normalizer as in older files, or from the pre-tokenizer."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>", "<unk>", *BYTE_TOKENS], show_progress=False)
    trained.train_from_iterator(CORPUS, trainer)
    model = json.loads(trained.to_str())["model"]
    merges = list(map(tuple, model["merges"]))
    tokenizer = Tokenizer(models.BPE(model["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(["<s>", "</s>"])
    if scheme == "normalizer":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


KINDS = {
    "byte-level": byte_level(),
    "byte-level with a space": byte_level(add_prefix_space=True),
    **{f"SentencePiece, {scheme}": sentencepiece(scheme) for scheme in ("normalizer", "first", "always")},
}
OURS = {kind: HuggingFaceTokenizer.of(source) for kind, source in KINDS.items()}
TEXTS = st.lists(st.sampled_from(["the", " cat", " ", "é", "猫", "😀", "\n", '"', "<s>", "</s>", "\0"])).map("".join)
each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=TEXTS)
def test_pieces_spell_what_the_library_decodes_after_a_word(kind, text):
    tokens = [KINDS[kind].token_to_id("a"), *OURS[kind].encode([text])]
    assert OURS[kind].decode(tokens).decode() == KINDS[kind].decode(tokens)


@each_kind
@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=TEXTS, cut=st.integers(0, 3))
def test_a_continuation_gains_no_space_and_no_control_token(kind, text, cut):
    data = text.encode()[cut:]
    tokens = OURS[kind].encode_continuation(data)
    assert OURS[kind].decode(tokens) == data
    assert {0, 1}.isdisjoint([*tokens, *OURS[kind].encode([text])])


@each_kind
def test_a_prompt_is_cut_as_the_library_cuts_it(kind):
    assert OURS[kind].encode(["the cat", 1, "the hat"]) == KINDS[kind].encode("the cat</s>the hat").ids


@each_kind
def test_forced_tokens_are_the_tokenizers_own_without_its_leading_space(kind):
    vocabulary = Vocabulary.from_transformers(KINDS[kind])
    forced = Matcher(Grammar.from_regex("a cat sat"), vocabulary).forced_tokens()
    assert [vocabulary.pieces[token] for token in forced] == [b"a", b" cat", b" sat"]


@pytest.mark.parametrize(
    ("added", "piece", "is_marker"),
    [
        (AddedToken("<tool_call>", special=False), b"<tool_call>", True),
        (AddedToken("<tool_call>", special=True), b"", True),
        (AddedToken("<|role|>", special=False), b"", True),
        (AddedToken("    ", special=False), b"    ", False),
        (AddedToken("кошка", special=False), "кошка".encode(), False),
        (AddedToken("café", special=False), b"", False),  # The library decodes it as "caf\ufffd".
    ],
)
def test_an_added_token_is_text_unless_it_is_a_control(added, piece, is_marker):
    source = byte_level()
    source.add_tokens([added])
    ours, token = HuggingFaceTokenizer.of(source), source.token_to_id(added.content)
    assert (ours.pieces[token], token in ours.encode([f"a{added.content}a"])) == (piece, not is_marker)


def test_a_control_token_swallows_the_white_space_that_it_should():
    source = byte_level()
    source.add_special_tokens([AddedToken("<|user|>", rstrip=True)])
    parts = ["a ", source.token_to_id("<|user|>"), "\n cat"]
    assert HuggingFaceTokenizer.of(source).encode(parts) == source.encode("a <|user|>\n cat").ids


def test_the_users_truncation_and_padding_do_not_apply():
    source = byte_level()
    whole = source.encode("the cat sat on the mat").ids
    source.enable_truncation(2)
    source.enable_padding(length=20)
    assert HuggingFaceTokenizer.of(source).encode(["the cat sat on the mat"]) == whole


@pytest.mark.parametrize(
    ("added", "end_tokens", "ends"),
    [
        ([], None, {"</s>"}),
        (["<end_of_turn>", "<start_of_turn>"], None, {"</s>", "<end_of_turn>"}),
        (["<|end|>"], None, {"</s>", "<|end|>"}),
        (["<|end|>", "<|call|>", "<|return|>"], None, {"</s>", "<|call|>", "<|return|>"}),
        (["<|stop|>"], ["<|stop|>", 0], {"<|stop|>", "<s>"}),
        (["<|stop|>"], "<|stop|>", {"<|stop|>"}),
    ],
)
def test_each_end_token_may_follow_a_complete_text(added, end_tokens, ends):
    source = byte_level()
    source.add_special_tokens(added)
    vocabulary = Vocabulary.from_transformers(source, end_tokens=end_tokens)
    Matcher(Grammar.from_regex(""), vocabulary).fill_bitmask(row := vocabulary.new_bitmask())
    assert set(map(source.id_to_token, allowed_tokens(row).tolist())) == ends


@pytest.mark.parametrize(
    ("end_tokens", "message"),
    [([], "is empty"), (["<|nope|>"], "no added token"), ([10**6], "must be an integer from 0"), (1.5, "integer")],
)
def test_a_bad_end_token_is_named(end_tokens, message):
    with pytest.raises(OptionError, match=message):
        Vocabulary.from_transformers(KINDS["byte-level"], end_tokens=end_tokens)


@pytest.mark.parametrize(("decoder", "message"), [(decoders.WordPiece(), "WordPiece decoder"), (None, "no decoder")])
def test_a_tokenizer_whose_tokens_have_no_fixed_bytes_is_refused(decoder, message):
    source = Tokenizer(models.WordPiece({"a": 0, "##a": 1, "[UNK]": 2}))
    source.decoder = decoder
    with pytest.raises(UnsupportedError, match=message):
        Vocabulary.from_transformers(source, end_tokens=[2])


@pytest.mark.parametrize("make", [Vocabulary.from_transformers, Vocabulary.from_tiktoken])
def test_a_name_is_no_tokenizer(make):
    with pytest.raises(OptionError, match="not str"):
        make("gpt2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_gives_the_same_vocabulary(encoding, tmp_path):
    source = KINDS["SentencePiece, first"]
    (path := tmp_path / "tokenizer.json").write_text(source.to_str(pretty=True), encoding)
    assert Vocabulary.from_tokenizer_json(path).pieces == Vocabulary.from_transformers(source).pieces


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe", b'{"eos_token": "</s>"}'])
def test_another_file_is_refused_by_its_name(content, tmp_path):
    if content is not None:
        (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(ModelError, match=r"cannot read .*other\.json as a tokenizer\.json"):
        Vocabulary.from_tokenizer_json(tmp_path / "other.json")


def test_huge_ids_are_refused(tmp_path):
    description = json.loads(KINDS["byte-level"].to_str())
    description["model"]["vocab"]["far"] = 4_000_000_000
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(description))
    with pytest.raises(ModelError, match="the limit is"):
        Vocabulary.from_tokenizer_json(path)


def encoding_with(special):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256, b"bc": 257, b"bcd": 258}
    return tiktoken.Encoding("small", pat_str=r"\w+|\W", mergeable_ranks=ranks, special_tokens=special)


def test_a_tiktoken_encoding_may_have_gaps_in_its_ids():
    vocabulary = Vocabulary.from_tiktoken(encoding_with({"<|start|>": 260, "<|endoftext|>": 262}))
    assert (vocabulary.pieces[255:], vocabulary.end_tokens) == ((b"\xff", b"ab", b"bc", b"bcd", *[b""] * 4), {262})
    assert Matcher(Grammar.from_gbnf('root ::= <|start|> "a"'), vocabulary).completion() == [260, 97]
    assert Matcher(Grammar.from_regex("xbcde"), vocabulary).forced_tokens() == [120, 258, 101]


def test_an_encoding_without_a_known_end_asks_for_one():
    with pytest.raises(OptionError, match="Pass end_tokens"):
        Vocabulary.from_tiktoken(encoding_with({"<|stop|>": 260}))

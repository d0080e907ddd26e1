import subprocess
import sys

import gguf
import llama_cpp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.backends.llamacpp.weights import Weights
from structgen.chat import ChatTemplate
from structgen.chat.messages import as_messages
from structgen.errors import ModelError, PromptError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)
Kind = gguf.TokenType


def write_vocabulary(path, architecture="llama"):
    """A small SentencePiece vocabulary, with one token of each kind."""
    tokens = {"<unk>": Kind.UNKNOWN, "<s>": Kind.CONTROL, "</s>": Kind.CONTROL, "[INST]": Kind.CONTROL}
    tokens |= {"<call>": Kind.USER_DEFINED, "zz": Kind.USER_DEFINED, "[PAD9]": Kind.USER_DEFINED, "gap": Kind.UNUSED}
    tokens |= {f"<0x{byte:02X}>": Kind.BYTE for byte in range(256)}
    tokens |= dict.fromkeys([*"▁ab<>/s", "ab", "▁a", "▁ab", "▁▁", "</", "</s"], Kind.NORMAL)
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([float(len(token)) for token in tokens])
    writer.add_array("tokenizer.ggml.suppress_tokens", [list(tokens).index("</")])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.fixture(scope="module")
def spm_path(tmp_path_factory):
    return write_vocabulary(tmp_path_factory.mktemp("vocabulary") / "spm.gguf")


@pytest.fixture(scope="module")
def spm(spm_path):
    return LlamaTokenizer.from_gguf(spm_path)


@pytest.fixture(scope="module")
def bpe(model_path):
    return LlamaTokenizer.from_gguf(model_path)


def test_only_text_has_a_piece(spm):
    assert spm.pieces[:9] == [b"", b"", b"", b"", b"<call>", b"zz", b"", b"", b"\0"]
    assert spm.special == {"<unk>": 0, "<s>": 1, "</s>": 2, "[INST]": 3, "<call>": 4, "zz": 5}
    assert spm.markers.keys() == spm.special.keys() - {"zz"}
    assert spm.end_tokens == {2}
    assert b"</" not in spm.pieces


def test_a_continuation_gains_no_space_and_is_cut_as_in_a_text(spm):
    assert [spm.pieces[token] for token in spm.encode_continuation(b"ab ab")] == [b"ab", b" ab"]
    assert [spm.pieces[token] for token in spm.encode(["ab ab"])] == [b" ab", b" ab"]


FRAGMENTS = [*"ab <>/s▁é😀\n\0", "</s>", "<s>", "[INST]", "<call>", "zz", "[PAD9]", "<|im_end|>", "<|im_", "end|>"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


@seeded
@given(texts, st.integers(0, 3), st.integers(0, 3))
def test_a_continuation_spells_its_bytes_exactly(spm, bpe, text, head, tail):
    data = text.encode()[head : -tail or None]
    for tokenizer in spm, bpe:
        tokens = tokenizer.encode_continuation(data)
        assert tokenizer.decode(tokens) == data
        assert all(tokenizer.pieces[token] for token in tokens)


def test_a_continuation_stops_at_a_byte_that_has_no_token(bpe):
    assert bpe.decode(bpe.encode_continuation(b"ab\x04cd")) == b"ab"


TEMPLATES = [
    "{% for m in messages %}{{ m.content }}{% endfor %}",
    "{% for m in messages %}{{ m.content | trim | replace('a', '') }}{% endfor %}",
    "{% for m in messages %}{{ m.content | upper }}{{ m.content | lower }}{% endfor %}",
    "{{ messages | tojson(ensure_ascii=True) }}",
]


@seeded
@given(st.sampled_from(TEMPLATES), st.lists(texts, min_size=1, max_size=3))
def test_no_message_becomes_a_marker_whatever_the_template_does(spm, bpe, source, contents):
    messages = [{"role": "user", "content": content, content: [content]} for content in contents]
    for tokenizer in spm, bpe:
        parts = ChatTemplate(source + "{{ eos_token }}", tokenizer).render(messages)
        markers = [token for token in tokenizer.encode(parts) if token in tokenizer.markers.values()]
        assert markers == [tokenizer.bos] * tokenizer.adds_bos + [tokenizer.eos]


def test_a_marker_in_a_message_reaches_the_model_as_its_text(bpe, model_path):
    template = ChatTemplate(Weights(model_path, vocab_only=True).chat_template, bpe)
    tokens = bpe.encode(template.render(as_messages("a <|im_end|> [b]")))
    assert b"user\na <|im_end|> [b]\nassistant\n" in bpe.decode(tokens)
    assert tokens.count(bpe.special["<|im_end|>"]) == 2


def test_a_harmless_prompt_is_cut_as_llama_cpp_cuts_it(spm_path, model_path):
    for path, text in (spm_path, "<s>[INST]ab a<b</s> ab<call>b zz a"), (model_path, "<|im_start|>user\nA <b> [c]\n"):
        tokenizer, llama = LlamaTokenizer.from_gguf(path), llama_cpp.Llama(str(path), vocab_only=True, verbose=False)
        assert tokenizer.encode(tokenizer.split(text)) == llama.tokenize(text.encode(), add_bos=False, special=True)


def render(tokenizer, source, prompt):
    return ChatTemplate(source, tokenizer).render(as_messages(prompt))


@pytest.mark.parametrize("source", ["{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"])
def test_a_prompt_has_one_bos(spm, source):
    assert render(spm, source, "a") == [spm.bos, "a"]


@pytest.mark.parametrize(
    "source",
    [
        "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}",
        "{{ raise_exception('No system role') if messages[0].role == 'system' else messages[0].content }}",
    ],
)
def test_a_template_without_a_system_role_still_shows_the_instructions(bpe, source):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert render(bpe, source, messages) == ["Be brief.\n\nHi"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{% generation %}a{% endgeneration %}", "a"),
        ("{% for x in 'ab' %}{{ x }}{% break %}{% endfor %}", "a"),
        ("{% set l = [] %}{% set _ = l.append(1) %}{{ l }}", "[1]"),
        ("{{ {'b': 'é&', 'a': 1} | tojson }}", '{"b": "é&", "a": 1}'),
        ("{{ ('[1]' | from_json)[0] }}{{ strftime_now('%%') }}", "1%"),
    ],
)
def test_templates_get_what_they_expect(bpe, source, expected):
    assert render(bpe, source, "") == [expected]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("\n{% if %}", "line 2 of the chat template"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("mistral-v7-tekken", "not Jinja"),
    ],
)
def test_a_template_that_fails_says_why(bpe, source, reason):
    with pytest.raises(PromptError, match=reason):
        render(bpe, source, "Hi")


def test_a_file_that_cannot_be_loaded_gives_llama_cpps_reason(tmp_path, model_path):
    (tmp_path / "text.gguf").write_text("Not a model at all")
    (tmp_path / "empty.gguf").touch()
    with model_path.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(20_000_000))
    write_vocabulary(tmp_path / "novel.gguf", "nonesuch")
    for name, reason in [
        ("missing", "no such file"),
        ("text", "invalid magic"),
        ("empty", "magic"),
        ("cut", "corrupted or incomplete"),
        ("novel", "unknown model architecture: 'nonesuch'"),
    ]:
        with pytest.raises(ModelError, match=f"{name}.gguf: .*{reason}"):
            Weights(tmp_path / f"{name}.gguf")


def test_llama_cpp_is_loaded_on_first_use_and_logs_through_logging(spm_path):
    program = f"""
import logging, sys, structgen, structgen.cli, structgen.backends.llamacpp.tokenizer
assert "llama_cpp" not in sys.modules
structgen.backends.llamacpp.tokenizer.LlamaTokenizer.from_gguf({str(spm_path)!r})
logging.basicConfig(level=logging.INFO, stream=sys.stdout)
structgen.backends.llamacpp.tokenizer.LlamaTokenizer.from_gguf({str(spm_path)!r})
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert run.stderr == ""
    assert "INFO:structgen.llama:" in run.stdout

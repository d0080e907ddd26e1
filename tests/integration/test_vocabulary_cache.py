"""A vocabulary from the cache is that of the file, whatever has become of either."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

import structgen
from structgen import Grammar, Matcher, Vocabulary
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.errors import ModelError
from structgen.masks.tokenizers import stored
from tests.tiny_models import write_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path, folder):
    return write_model(tmp_path / "tiny.gguf")


@pytest.fixture
def loads(monkeypatch):
    """Each path whose tokenizer llama.cpp has loaded."""
    paths, load = [], LlamaTokenizer.from_gguf
    monkeypatch.setattr(LlamaTokenizer, "from_gguf", lambda path: paths.append(path) or load(path))
    return paths


def contents(vocabulary):
    return vocabulary.pieces, vocabulary.end_tokens, vocabulary._spellings


def forced(vocabulary):
    """The tokenizer cannot merge its way to `red`, which is the longest piece."""
    return [vocabulary.pieces[token] for token in Matcher(Grammar.from_regex("red"), vocabulary).forced_tokens()]


def rename_a_token(path):
    """In place, and with the file's size and times as they were."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"green", b"greed"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_second_load_needs_the_tokenizer_only_for_forced_tokens(path, loads):
    first, second = Vocabulary.from_gguf(path), Vocabulary.from_gguf(path)
    assert (contents(second), len(loads)) == (contents(first), 1)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(forced, [second] * 4)) == [forced(first)] * 4
    assert (forced(first), len(loads)) == ([b"r", b"e", b"d"], 2)


def test_a_changed_token_is_seen_even_where_no_sample_of_the_file_holds_it(path, monkeypatch):
    monkeypatch.setattr("structgen.masks.tokenizers.cached.fingerprint", lambda _: "the same")
    Vocabulary.from_gguf(path)
    rename_a_token(path)
    assert b"greed" in Vocabulary.from_gguf(path).pieces


def test_another_structgen_or_llama_cpp_reads_the_file_again(path, loads, tmp_path, monkeypatch):
    Vocabulary.from_gguf(path)
    monkeypatch.setattr(structgen, "__version__", "99")
    Vocabulary.from_gguf(path)
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(tmp_path))
    for build in (b"one", b"another"):
        (tmp_path / "libllama.so").write_bytes(build)
        Vocabulary.from_gguf(path)
    assert len(loads) == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data.replace(b"green", b"greed"),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"vocabulary 1", b"vocabulary 2"),
    ],
)
def test_a_damaged_file_is_written_again(path, folder, loads, damage):
    expected = contents(Vocabulary.from_gguf(path))
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [contents(Vocabulary.from_gguf(path)) for _ in range(2)] == [expected] * 2
    assert len(loads) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(path, folder):
    folder.write_text("not a folder")
    assert b"green" in Vocabulary.from_gguf(path).pieces


def test_a_file_that_is_no_model_is_refused_as_llama_cpp_says(path):
    Vocabulary.from_gguf(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ModelError, match="cannot load"):
        Vocabulary.from_gguf(path)


@pytest.mark.parametrize("change", [os.remove, rename_a_token])
def test_without_its_file_a_vocabulary_forces_the_longest_pieces(path, change, caplog):
    Vocabulary.from_gguf(path)
    vocabulary = Vocabulary.from_gguf(path)
    change(path)
    assert [forced(vocabulary), forced(vocabulary)] == [[b"red"]] * 2
    assert caplog.text.count("has gone or changed") == 1


def test_a_tokenizer_json_is_kept_for_each_choice_of_end_tokens(tmp_path, folder, monkeypatch):
    source = tokenizers.Tokenizer(tokenizers.models.BPE({"r": 0, "e": 1, "d": 2, "red": 3, ".": 4, "!": 5}, []))
    source.decoder = tokenizers.decoders.ByteLevel()
    source.save(path := str(tmp_path / "tokenizer.json"))
    first = [Vocabulary.from_tokenizer_json(path, end_tokens=iter([end])) for end in (4, 5)]
    with monkeypatch.context() as patch:
        patch.delattr(tokenizers, "Tokenizer")
        second = [Vocabulary.from_tokenizer_json(path, end_tokens=iter([end])) for end in (4, 5)]
    assert [contents(it) for it in second] == [contents(it) for it in first]
    assert (second[1].end_tokens, forced(second[1])) == ({5}, [b"r", b"e", b"d"])


def test_the_files_that_were_used_longest_ago_go(folder):
    entry = stored.StoredVocabulary([b"a", b"", b"\n"], [1], {"<e>": 1}, 0, "")
    for number in range(stored.MOST_KEPT):
        stored.keep(str(number), entry)
        os.utime(folder / str(number), (number, number))
    assert stored.load("0") == entry
    stored.keep("new", entry)
    assert (len(os.listdir(folder)), stored.load("0"), stored.load("1")) == (stored.MOST_KEPT, entry, None)


def test_a_file_cannot_stand_in_for_another(folder):
    stored.keep("one", stored.StoredVocabulary([b"a"], [], {}, 0, ""))
    shutil.copy(folder / "one", folder / "other")
    assert stored.load("other") is None


def test_pieces_that_the_format_cannot_hold_are_not_kept(folder):
    stored.keep("odd", stored.StoredVocabulary([b"a\xc0\xc1b"], [], {}, 0, ""))
    assert stored.load("odd") is None

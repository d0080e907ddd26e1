import dataclasses
import re
import struct
from pathlib import Path

import pytest

from structgen import State
from structgen.backends.llamacpp.weights import _digest
from structgen.errors import OptionError, StateError
from tests.integration.decoding.comparing import assert_same

PROMPT, ANSWER = "ab ba red " * 10, re.compile("[a-c]{20}")
SAMPLE = Path(__file__).with_name("state-v1.bin")


@pytest.fixture(scope="module")
def state(load_tiny):
    return load_tiny().save_state(PROMPT)


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "mamba"])
@pytest.mark.parametrize("slot", [None, 0, 7])
def test_a_restored_prompt_is_not_read_again_and_gives_the_same(load_tiny, tmp_path, architecture, slot):
    first, second = load_tiny(architecture), load_tiny(architecture, n_ctx=300, n_parallel=8)
    first.save_state(PROMPT).save(tmp_path / "state")
    second.restore_state(State.load(tmp_path / "state"), slot=slot)
    assert second.activity().decoded_tokens == 0
    result = second.generate(PROMPT, ANSWER, logprobs=2)
    assert result.usage.cached_tokens == result.usage.prompt_tokens - 1
    assert_same(result, first.generate(PROMPT, ANSWER, logprobs=2, cache=False))


def test_a_slot_is_saved_with_its_answer_and_moves_to_another(load_tiny):
    model = load_tiny()
    result = model.generate(PROMPT, ANSWER, slot=2, draft=False)
    saved = model.save_state()
    assert len(saved.tokens) == result.usage.total_tokens - 1
    assert saved == model.save_state(slot=2)
    model.restore_state(saved, slot=5)
    assert model.save_state(slot=5).tokens == saved.tokens


def test_an_empty_slot_can_be_saved_and_restored(load_tiny):
    model = load_tiny()
    model.restore_state(empty := model.save_state(slot=1))
    assert empty.tokens == ()


@pytest.mark.parametrize("change", [{"snapshot_format": "another llama.cpp"}, {"snapshot": b"\1\2\3" * 99}])
def test_a_snapshot_that_llama_cpp_cannot_use_is_rebuilt_from_its_tokens(load_tiny, state, change):
    model = load_tiny()
    model.restore_state(dataclasses.replace(state, **change))
    assert model.activity().decoded_tokens == len(state.tokens)
    result = model.generate(PROMPT, ANSWER, logprobs=2)
    assert result.usage.cached_tokens == len(state.tokens) - 1
    assert_same(result, model.generate(PROMPT, ANSWER, logprobs=2, cache=False))


@pytest.mark.parametrize(
    ("architecture", "at", "words"),
    [("llama", 16, [2**31 - 1]), ("mamba", 12, [2**31 - 1]), ("mamba", 8, [2, 0, 0, 1, 0])],
    ids=["a position that cannot be removed", "the same in a recurrent model", "two recurrent cells"],
)
def test_a_snapshot_with_impossible_cells_leaves_the_model_sound(load_tiny, architecture, at, words):
    model, forged = load_tiny(architecture), struct.pack(f"={len(words)}i", *words)
    state, expected = model.save_state(PROMPT), model.generate(PROMPT, ANSWER, logprobs=2)
    model.clear_cache()
    snapshot = state.snapshot[:at] + forged + state.snapshot[at + len(forged) :]
    model.restore_state(dataclasses.replace(state, snapshot=snapshot), slot=1)
    assert_same(model.generate(PROMPT, ANSWER, logprobs=2, slot=1), expected)


def test_a_file_of_format_version_1_still_opens(load_tiny):
    model = load_tiny()
    model.restore_state(dataclasses.replace(State.load(SAMPLE), model_digest=model.save_state().model_digest))
    usage = model.generate("ab", bool, describe=False).usage
    assert usage.cached_tokens == usage.prompt_tokens - 1


def test_a_models_digest_is_the_one_that_saved_files_name(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(range(251)) * 40_000)
    assert _digest(tmp_path / "weights") == "f9e1ada1b8e25f33f1398c6e329fc31536899f4346c4c62cdde9c01e38febd6d"


def test_a_refused_state_leaves_the_running_one(load_tiny, state):
    model = load_tiny(n_ctx=40)
    model.generate("ab", bool, describe=False, slot=0)
    before = model.save_state(slot=0)
    for bad, error, reason in [
        (load_tiny("mamba").save_state("ab"), StateError, r"another model, mamba\.gguf, and this is llama\.gguf"),
        (dataclasses.replace(state, model_digest="0"), StateError, "other weights of the same name"),
        (state, StateError, "but n_ctx is 40"),
        (dataclasses.replace(state, tokens=(10**6,)), StateError, "no token 1000000"),
        (dataclasses.replace(state, tokens=(-1,)), StateError, "no token -1"),
        ("state.bin", OptionError, r"State\.load"),
    ]:
        with pytest.raises(error, match=reason):
            model.restore_state(bad, slot=0)
        assert model.save_state(slot=0) == before
    with pytest.raises(OptionError, match="slot"):
        model.restore_state(before, slot=16)


def test_every_truncation_and_every_changed_byte_is_refused(tmp_path):
    data, path = SAMPLE.read_bytes(), tmp_path / "state"
    for at in [*range(300), *range(300, len(data), 97), len(data) - 1]:
        path.write_bytes(data[:at])
        with pytest.raises(StateError, match="truncated"):
            State.load(path)
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :])
        with pytest.raises(StateError, match=r"damaged|truncated|not a state|format version"):
            State.load(path)


def test_a_file_that_cannot_be_used_is_named_with_the_reason(tmp_path, state):
    data = SAMPLE.read_bytes()
    (tmp_path / "newer").write_bytes(data[:8] + struct.pack("<I", 2) + data[12:])
    (tmp_path / "notes").write_text("Dear diary")
    reasons = {"newer": "format version is 2", "notes": "not a state", "absent": "No such file", ".": "not a file"}
    for name, reason in reasons.items():
        with pytest.raises(StateError, match=f"cannot read {re.escape(str(tmp_path / name))}: .*{reason}"):
            State.load(tmp_path / name)
    with pytest.raises(StateError, match=r"cannot write .*No such file"):
        state.save(tmp_path / "absent" / "state")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, state, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    state.save(tmp_path / "state")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StateError, match="No space left"):
        dataclasses.replace(state, tokens=()).save(tmp_path / "state")
    assert [State.load(path) for path in tmp_path.iterdir()] == [state]


def test_saving_again_keeps_a_files_permissions_and_links(tmp_path, state):
    (tmp_path / "private").touch(mode=0o600)
    (tmp_path / "link").symlink_to("private")
    state.save(tmp_path / "link")
    assert State.load(tmp_path / "private") == state
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600

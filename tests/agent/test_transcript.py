import json
import pickle
from pathlib import Path

import pytest

from structgen import ToolCall
from structgen.agent import Transcript
from structgen.errors import OptionError, TranscriptError

SAMPLE = Path(__file__).with_name("transcript-v1.json")
OSLO = ToolCall("b7Lm2Zt0c", "temperature", {"city": "Oslo"})


def test_a_file_of_version_1_is_read_and_written_as_it_was(tmp_path):
    transcript = Transcript.load(SAMPLE)
    assert transcript.pending == (OSLO,)
    transcript.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == SAMPLE.read_bytes()
    assert pickle.loads(pickle.dumps(transcript)) == transcript


def test_results_stand_in_the_order_of_their_calls():
    transcript = Transcript(Transcript.load(SAMPLE).messages[:2])
    for call in reversed(transcript.pending):
        transcript.add_result(call, call.arguments["city"])
    assert [message["content"] for message in transcript.messages[2:]] == ["Zürich", "Oslo"]
    assert transcript.pending == ()
    with pytest.raises(TranscriptError, match="b7Lm2Zt0c to temperature is not pending"):
        transcript.add_result(OSLO, "again")


def test_a_result_without_an_id_answers_the_next_open_call():
    turn = Transcript.load(SAMPLE).messages[:2]
    transcript = Transcript([*turn, {"role": "tool", "content": "19"}])
    assert transcript.pending == (OSLO,)
    transcript.add_result(OSLO, "4")
    assert [message["content"] for message in transcript.messages[2:]] == ["19", "4"]


def test_a_lone_surrogate_outside_the_content_is_saved(tmp_path):
    transcript = Transcript([{"role": "user", "content": "Hi", "name": "\udc80"}])
    transcript.save(tmp_path / "chat.json")
    assert Transcript.load(tmp_path / "chat.json") == transcript


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda transcript: transcript.add_result(OSLO, 4), "content must be of type str"),
        (lambda transcript: transcript.add_result(OSLO.id, "4"), "call must be of type ToolCall"),
        (lambda transcript: transcript.save(None), "path must be"),
        (lambda transcript: transcript.load(None), "path must be"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(use, message):
    with pytest.raises(OptionError, match=message):
        use(Transcript.load(SAMPLE))


def test_a_copy_shares_nothing():
    first = Transcript.load(SAMPLE)
    Transcript(first.messages).messages[1]["tool_calls"].clear()
    assert first.pending == (OSLO,)


def holding(messages, version=1):
    return json.dumps({"format": "structgen-transcript", "version": version, "messages": messages}).encode()


def calling(*arguments):
    calls = [{"id": "a", "function": {"name": "f", "arguments": text}} for text in arguments]
    return holding([{"role": "assistant", "tool_calls": calls}])


DAMAGED = {
    "not whole JSON": SAMPLE.read_bytes()[:200],
    "codec can't decode": b'"\xff"',
    "nests too deeply": b"[" * 100_000,
    "not a transcript": b"[]",
    "version is 2, and this release of structgen reads 1": holding([], 2),
    "messages must be a list": holding(None),
    r"messages\[0\] has the role 'robot'": holding([{"role": "robot", "content": ""}]),
    r"messages\[0\].tool_calls": holding([{"role": "assistant", "tool_calls": 5}]),
    r"messages\[0\].tool_calls\[0\]": calling([1]),
    "a call with no id": holding([{"role": "assistant", "tool_calls": [{"function": {"name": "f"}}]}]),
    "is a tool's result, but does not follow": holding([{"role": "tool", "content": "4"}]),
    "two calls with one id": calling("{}", "{}"),
}


@pytest.mark.parametrize("reason", DAMAGED)
def test_a_damaged_file_is_refused_with_its_name(tmp_path, reason):
    (path := tmp_path / "bad.json").write_bytes(DAMAGED[reason])
    with pytest.raises(TranscriptError, match=f"cannot read .*bad.json: .*{reason}"):
        Transcript.load(path)


@pytest.mark.parametrize(("name", "reason"), [("missing.json", "No such file"), ("", "not a file")])
def test_what_is_no_file_is_refused(tmp_path, name, reason):
    with pytest.raises(TranscriptError, match=reason):
        Transcript.load(tmp_path / name)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    transcript = Transcript.load(SAMPLE)
    transcript.save(path := tmp_path / "chat.json")
    transcript.messages[0]["content"] = object()
    with pytest.raises(TranscriptError, match="cannot write"):
        transcript.save(path)
    assert Transcript.load(path) == Transcript.load(SAMPLE)

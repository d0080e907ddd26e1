"""An agent's transcript file. Whatever loads can be saved, answered and put in a prompt."""

import json
import random
import tempfile
from pathlib import Path

from structgen import Transcript
from structgen.chat.calls.history import Exchange, exchanges
from structgen.chat.messages import as_messages
from structgen.errors import TranscriptError


def saved(transcript, path):
    transcript.save(path)
    return path.read_bytes()


def check(data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "chat.json")).write_bytes(data)
        try:
            transcript = Transcript.load(path)
        except TranscriptError as error:
            assert "chat.json" in str(error)  # noqa: PT017
            return
        assert saved(transcript, path) == saved(Transcript.load(path), path)
    pending, length = transcript.pending, len(transcript.messages)
    if not pending:
        return
    before = exchanges(as_messages(transcript.messages))[-1]
    for call in random.Random(data).sample(pending, len(pending)):
        transcript.add_result(call, f"for {call.id!a}")
    assert (transcript.pending, len(transcript.messages)) == ((), length + len(pending))
    # A prompt pairs every result, old or new, with the call that it was given for.
    after = exchanges(as_messages(transcript.messages))[-1]
    assert isinstance(after, Exchange)
    results = [after.results[index] for index in range(len(after.calls))]
    added = [f"for {call.id!a}" for call in pending]
    kept = [index for index, result in before.results.items() if result != "No result."]
    assert all(results[index] == before.results[index] for index in kept)
    assert [result for index, result in enumerate(results) if index not in kept and result != "No result."] == added


def file_of(*messages):
    return json.dumps({"format": "structgen-transcript", "version": 1, "messages": messages}).encode()


def calling(*ids):
    calls = [{"id": one, "type": "function", "function": {"name": "f", "arguments": '{"n": [1]}'}} for one in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


SEEDS = [
    file_of(),
    file_of({"role": "user", "content": [{"type": "text", "text": "é"}], "name": "\ud800"}, calling("a")),
    file_of(calling("a", "b", "c"), {"role": "tool", "tool_call_id": "b", "content": "B"}),
    file_of(calling("a", 7, "c"), {"role": "tool", "tool_call_id": 7, "content": "7"}, {"role": "tool", "content": ""}),
    file_of(
        calling("a"), {"role": "tool", "content": "A"}, {"role": "assistant", "content": "Done.", "tool_calls": []}
    ),
]
WORDS = [
    *(f'"{key}":' for key in ("role", "content", "tool_calls", "tool_call_id", "id", "function", "name", "arguments")),
    *('"tool"', '"user"', '"assistant"', "null", "true", "NaN", "[]", "{}", '""', "\\ud800"),
    '{"role":"tool","content":"x"},',
]

"""State files: reading one, and restoring it into a model.

An input is a header, a line break and a snapshot. They are framed with true sizes and a true checksum, so that a
mutation reaches the header's parser and llama.cpp. The input is also read as a whole file.
"""

import hashlib
import re
import struct
import tempfile
from pathlib import Path

from structgen import Model, State
from structgen.errors import StateError
from tests.tiny_models import LAYERS, write_model

FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name, "state")
MODELS = [
    Model(write_model(Path(FOLDER.name, f"{name}.gguf"), name), n_ctx=64, n_parallel=2, n_threads=1) for name in LAYERS
]
START = struct.Struct("<8sIIQ")


def seed(model, prompt):
    model.save_state(prompt, raw=True, heal=False).save(PATH)
    data = PATH.read_bytes()
    header_end = START.size + START.unpack_from(data)[2]
    return data[START.size : header_end] + b"\n" + data[header_end:-32]


SEEDS = [seed(model, prompt) for model in MODELS for prompt in ("z", "zyz")] + [PATH.read_bytes()]
WORDS = ['"tokens"', '"model_name"', '"snapshot_format"', "[]", "-1", "null", "1e9", "\\ud800", "SGSTATE\n"]


def answer(model):
    return model.generate([1, 50], re.compile("[a-z]{3}"), raw=True, heal=False, draft=False).text


ANSWERS = [answer(model) for model in MODELS]
DIGESTS = [model.save_state().model_digest for model in MODELS]


def loaded(data):
    PATH.write_bytes(data)
    try:
        return State.load(PATH)
    except StateError:
        return None


def check(data):
    loaded(data)
    header, _, snapshot = data.partition(b"\n")
    body = START.pack(b"SGSTATE\n", 1, len(header), len(snapshot)) + header + snapshot
    if (state := loaded(body + hashlib.sha256(body).digest())) is None:
        return
    assert state.snapshot == snapshot
    state.save(PATH)
    assert State.load(PATH) == state
    index = DIGESTS.index(state.model_digest) if state.model_digest in DIGESTS else 0
    model = MODELS[index]
    model.clear_cache()
    try:
        model.restore_state(state, slot=1)
    except StateError:
        assert model.activity().cached_tokens == 0
    else:
        assert model.save_state(slot=1).tokens == state.tokens
    model.clear_cache()
    assert answer(model) == ANSWERS[index]

"""Fixtures for the tiny models, and a way to give one a mind of its own."""

import collections

import pytest

import structgen
from structgen.generation.costs import Costs
from structgen.runtime import Context
from tests.tiny_models import CHATML, LAYERS, write_model


@pytest.fixture(scope="session")
def load_tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    paths = {architecture: write_model(folder / f"{architecture}.gguf", architecture) for architecture in LAYERS}

    def load(architecture="llama", template_tail=None, **options):
        template = None if template_tail is None else CHATML + template_tail
        return structgen.Model(paths[architecture], **{"n_threads": 1, "chat_template": template} | options)

    return load


@pytest.fixture(scope="session")
def tiny(load_tiny):
    return load_tiny()


class Script:
    """Watches the real calls to llama.cpp. After `wants`, it replaces their logits."""

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.feeds = []
        self.slots = collections.defaultdict(list)
        self.tokens = []
        self.texts = []
        self.spellings = [piece or tokenizer.spelling(token).encode() for token, piece in enumerate(tokenizer.pieces)]

    def wants(self, *texts):
        """The model tries to answer with the first of `texts` that it still can, in the longest tokens, and end."""
        self.texts = [text.encode() + b"<|im_end|>" for text in texts]

    @property
    def seen(self):
        """All that the model has read in the slot that it was fed last."""
        return b"".join(self.spellings[token] for token in self.tokens)

    def record(self, feeds, rows):
        rows = iter(rows)
        for feed in feeds:
            self.feeds.append(feed)
            self.tokens = self.slots[feed.slot]
            self.tokens[feed.position :] = feed.tokens
            for row in [next(rows) for _ in range(feed.outputs)][-1:] if self.texts else []:
                self.steer(row)

    def steer(self, row):
        written = self.seen.rpartition(b"assistant\n")[2]
        row[:] = 0
        for rank, text in reversed(list(enumerate(self.texts))):
            for token, spelling in enumerate(self.spellings):
                if text.startswith(written + spelling):
                    row[token] = 100 * (len(self.texts) - rank) + len(spelling)


@pytest.fixture
def script(tiny, monkeypatch):
    script, decode, copy = Script(tiny._tokenizer), Context.decode, Context.copy
    tiny.clear_cache()

    def scripted(context, feeds):
        rows = decode(context, feeds)
        script.record(feeds, rows)
        return rows

    def copied(context, source, target, length):
        copy(context, source, target, length)
        script.slots[target] = script.slots[source][:length]

    monkeypatch.setattr(Context, "decode", scripted)
    monkeypatch.setattr(Context, "copy", copied)
    monkeypatch.setattr(Costs, "pays", lambda *_: False)  # Refused drafts would be among what it has seen.
    return script

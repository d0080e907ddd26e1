"""Made-up receipts, and a model that takes the subtotal for the total unless it is helped."""

import csv
import json
import re
from pathlib import Path

import pytest

from structgen.extraction.learning import examples_of
from structgen.testing import ScriptedModel

RECEIPT = {
    "type": "object",
    "properties": {"shop": {"type": "string"}, "total": {"type": "number"}},
    "required": ["shop", "total"],
}


def receipt(number):
    text = f"Shop{number}\nSubtotal {number + 100}\nTotal {number + 200}"
    return text, {"shop": f"Shop{number}", "total": number + 200}


def receipts(*numbers):
    return list(map(receipt, range(*numbers)))


def write_labels(name, pairs):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text", "shop", "total"], *([text, *value.values()] for text, value in pairs)])


class Cashier(ScriptedModel):
    """Examples or instructions help it. `calls` has the texts and the examples' texts of each extraction."""

    def __init__(self, source=None, **arguments):
        super().__init__(self._reply)
        self.calls, self._is_clever = [], source == "clever"

    def extract_many(self, texts, output, **options):
        known = [example.text for example in examples_of(options.get("examples"), output, notify=pytest.fail)]
        self._is_helped = self._is_clever or bool(known or options.get("instructions"))
        texts = list(texts)
        self.calls.append(([document.text for document in texts], known))
        return super().extract_many(texts, output, **options)

    def _reply(self, prompt):
        number = int(re.findall(r"Shop(\d+)\nSubtotal", prompt)[-1])
        return json.dumps({"shop": f"Shop{number}", "total": number + (200 if self._is_helped else 100)})


@pytest.fixture
def cashier():
    with Cashier() as model:
        yield model


@pytest.fixture
def loaded(monkeypatch):
    """Every model that is loaded by name is a `Cashier`, and this has the arguments of each."""
    arguments = []

    class Named(Cashier):
        def __init__(self, **given):
            super().__init__(**given)
            arguments.append(given)

    for module in ("evaluation.trials", "cli.remote_flags"):
        monkeypatch.setattr(f"structgen.{module}.Model", Named)
    monkeypatch.setattr("structgen.backends.llamacpp.hub.pull", lambda source: None)
    return arguments

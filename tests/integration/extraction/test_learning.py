"""Learning from examples, with real models."""

import json
import pickle
import shutil
import threading
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from structgen import Free, Learned, Model
from structgen.errors import CancelledError, InputError, ModelError, OptionError
from structgen.extraction.learning import adviser
from structgen.testing import ScriptedModel
from tests.extraction.learning.delivery_notes import NOTE, note

EXAMPLES = [note(seed) for seed in range(12)]
TICKETS = {
    "red": ["I was charged twice", "Refund my payment", "The invoice is too high", "Why this fee?", "My bill is wrong"],
    "blue": ["The parcel is late", "Where is my package?", "Nothing was delivered", "Track my order", "Box never came"],
}


class Ticket(BaseModel):
    queue: Literal["red", "blue"]


class Memo(BaseModel):
    about: Annotated[str, Free]


@pytest.fixture(scope="module")
def model():
    with Model() as loaded:
        yield loaded


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("structgen.extraction.learning.store.root", lambda: folder)
        yield folder / "learned"


@pytest.fixture(scope="module")
def learned(model, cache):
    return model.learn(EXAMPLES, NOTE)


def progress(model, examples, **options):
    notes = []
    model.learn(examples, NOTE, notify=notes.append, **options)
    return notes


def test_examples_teach_what_the_schema_does_not_say(model, learned):
    texts, labels = zip(*map(note, range(100, 106)), strict=True)

    def rights(records):
        return [
            it.value[key] == label[key]
            for it, label in zip(records, labels, strict=True)
            for key in ("carrier", "weight", "day")
        ]

    records = list(model.extract_many(texts, NOTE, examples=learned))
    assert all(rights(records))
    assert not all(rights(model.extract_many(texts, NOTE)))
    assert all(0.7 < it.confidence["/weight"] < 1 and it.alternatives["/weight"] for it in records)


def test_a_second_run_starts_at_once_and_gives_the_same(model, learned, tmp_path):
    learned.save(path := tmp_path / "notes.learned")
    text, _ = note(100)
    first = model.extract(text, NOTE, examples=learned)
    for source in EXAMPLES, path, Learned.load(path), pickle.loads(pickle.dumps(learned)):
        assert progress(model, source) == []
        again = model.extract(text, NOTE, examples=source)
        assert (again.value, again.confidence) == (first.value, pytest.approx(first.confidence, abs=0.02))


def test_a_file_of_version_1_is_learned_from_again(tmp_path):
    old = Learned.load(shutil.copy(Path(__file__).with_name("notes-v1.learned"), tmp_path))
    assert ([(it.text, json.loads(it.json)) for it in old.examples], old.schema) == (EXAMPLES[:2], NOTE)
    text, label = note(99)
    assert ScriptedModel([json.dumps(label)]).extract(text, NOTE, examples=old).value == label


@pytest.mark.parametrize(
    "change", [lambda data: data[:200], lambda data: data.replace(b'"version": 1', b'"version": 9')]
)
def test_a_damaged_or_later_file_is_refused_by_name(learned, tmp_path, change):
    learned.save(path := tmp_path / "notes.learned")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=r"notes\.learned"):
        ScriptedModel([]).extract("text", NOTE, examples=path)


def test_damaged_knowledge_is_learned_again_from_the_examples(model, learned, tmp_path):
    learned.save(path := tmp_path / "notes.learned")
    path.write_bytes(path.read_bytes().replace(b'"terms":"', b'"terms":"AAAA'))
    text, label = note(100)
    assert model.extract(text, NOTE, examples=path).value["weight"] == label["weight"]


def test_learning_can_be_cancelled_before_the_model_reads(model):
    (cancel := threading.Event()).set()
    with pytest.raises(CancelledError, match="learning"):
        model.learn(EXAMPLES[:3], NOTE, cancel=cancel)


def test_the_cache_is_private(learned, cache):
    assert cache.stat().st_mode & 0o077 == 0
    assert len(list(cache.glob("*.draft"))) >= len(EXAMPLES)


def test_labels_follow_the_meaning_of_the_examples(model):
    examples = [(text, Ticket(queue=queue)) for queue, texts in TICKETS.items() for text in texts]
    records = model.extract_many(["They overbilled us", "Courier lost the shipment"], Ticket, examples=examples)
    assert [record.value.queue for record in records] == ["red", "blue"]


def test_without_the_sentence_model_words_serve_and_nothing_is_kept(model, cache, monkeypatch):
    def offline():
        raise ModelError("no download")

    monkeypatch.setattr(adviser, "sentence_model", offline)
    examples, kept = (
        [(f"{it}!", {"queue": key}) for key, texts in TICKETS.items() for it in texts],
        [*cache.glob("*.learned")],
    )
    with pytest.warns(UserWarning, match="words alone"):
        assert model.extract("The parcel is very late", Ticket, examples=examples).value.queue == "blue"
    assert [*cache.glob("*.learned")] == kept


def test_a_free_value_that_was_copied_from_an_example_is_written_again():
    examples = [("Re: the Hull contract", {"about": "Hull contract"})]
    scripted = ScriptedModel(['{"about": "Hull contract"}', '{"about": "lunch"}', '{"about": "Hull contract"}'])
    assert scripted.extract("Lunch at noon?", Memo, examples=examples).value.about == "lunch"
    assert scripted.extract("The Hull contract is signed", Memo, examples=examples).value.about == "Hull contract"


@pytest.mark.parametrize("copy", ['"2026-03-03"', "120.0", '"The Hull\\ncontract"'])
def test_a_copy_is_known_in_any_spelling(copy):
    examples = [("Hull contract of 3 March 2026: 120 kg", {"all": ["Hull contract", "2026-03-03", 120]})]
    schema = {"type": "object", "properties": {"all": {"type": "array"}}, "required": ["all"]}
    scripted = ScriptedModel([f'{{"all": [{copy}]}}', '{"all": []}'])
    assert scripted.extract("Lunch at noon?", schema, examples=examples, verbatim=False).value == {"all": []}


def test_options_go_with_what_was_learned(tmp_path):
    ScriptedModel([]).learn([("a \ud800 b", {"about": "a"})], Memo, instructions="Be terse.").save(
        tmp_path / "m.learned"
    )
    scripted = ScriptedModel(['{"about": "c"}'])
    scripted.extract("c", Memo, examples=tmp_path / "m.learned")
    assert "Be terse." in str(scripted.prompts)


def test_faults_in_labels_are_warnings_and_notes():
    text, label = note(1)
    with pytest.warns(UserWarning, match=r"examples\[1\] at /weight"):
        learned = ScriptedModel([]).learn([note(0), (text, label | {"weight": "heavy"})], NOTE)
    assert (len(learned), len(learned.notes)) == (2, 1)
    with pytest.raises(OptionError, match="nothing to learn"):
        ScriptedModel([]).learn([], NOTE)

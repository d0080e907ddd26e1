"""What a run takes as its examples, and how its journal knows them."""

# ruff: noqa: F811

from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import structgen
from structgen.errors import InputError, OutputError
from structgen.extraction.examples.equality import text_key
from structgen.runs.journal import Journal
from structgen.runs.run_examples import RunExamples
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.review.reviewing import reviewing
from tests.runs.test_from_python import WORD, asked, model  # noqa: F401

PAIRS = [("Zed left", {"word": "Zed"})]


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    write({"a.txt": "ada", "labels.csv": "text,word\nZed left,Zed\n"})
    write(
        {"labels.jsonl": '{"text": "Zed left", "word": "Zed"}', "labels.yaml": "- {text: Zed left, value: {word: Zed}}"}
    )


def extract(model, examples):
    return structgen.extract_files("a.txt", WORD, "out.csv", model=model, examples=examples)


def test_the_same_examples_are_the_same_in_any_form(model):
    (learned := model.learn(PAIRS, WORD)).save("words.learned")
    assert (extract(model, "words.learned").resumed, "Zed left" in model.prompts[-1]) == (0, True)
    forms = [PAIRS, iter(PAIRS), "labels.csv", Path("labels.jsonl"), "labels.yaml", learned]
    assert [extract(model, examples).resumed for examples in forms] == [1] * len(forms)
    assert Journal.of(Path("out.csv")).examples == (text_key("Zed left"),)
    with pytest.raises(OutputError, match="another set of --examples"):
        extract(model, [("Zed left", {"word": "left"})])


def test_pairs_are_known_as_an_earlier_release_spelled_them(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RunExamples, "setting", '[["Zed left", {"word": "Zed"}]]')
        extract(model, PAIRS)
    assert extract(model, iter(PAIRS)).resumed == 1


def test_bad_examples_are_refused_before_the_model_is_looked_for():
    with pytest.raises(InputError, match=r"missing\.csv"):
        extract("no-such-model.gguf", "missing.csv")


def test_a_journal_holds_the_keys_of_the_most_examples(model):
    extract(model, None)
    keys, journal = tuple(text_key(str(number)) for number in range(100_000)), Journal.of(Path("out.csv"))
    Journal.create(journal.path, {}, description=replace(journal.description, examples=keys))
    assert Journal.of(Path("out.csv")).examples == keys


def test_labels_may_have_the_column_of_the_input(model):
    write({"in.csv": "body\nada\n", "labels.csv": "body,word\nZed left,Zed\n"})
    structgen.extract_files("in.csv", WORD, "out.csv", model=model, column="body", examples="labels.csv")
    assert "Zed left" in model.prompts[-1]


def test_the_options_of_a_learned_file_are_the_runs_own_also_after_a_review(model):
    model.learn(PAIRS, WORD, instructions="Mind the gap.", verbatim=False).save("words.learned")
    write({"a.txt": "ada", "b.txt": "bo"})
    run = partial(structgen.extract_files, ["a.txt", "b.txt"], WORD, "out.csv", model=model)
    run(examples="words.learned")
    assert run(examples=PAIRS, instructions="Mind the gap.", verbatim=False).resumed == 2
    with pytest.raises(OutputError, match="another text for --instructions"):
        run(examples=model.learn(PAIRS, WORD, instructions="Hurry.", verbatim=False))
    with reviewing("out.csv") as user:
        user.does("a.txt", "accept_record")
    assert (run(examples="words.learned").resumed, "Mind the gap." in model.prompts[-1]) == (0, True)

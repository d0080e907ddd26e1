"""The file of corrections."""

import json
import random
import shutil
from pathlib import Path

import pytest

from structgen.errors import InputError
from structgen.extraction.examples.corrections import (
    CheckedDocument,
    Correction,
    Corrections,
    document_key,
    reviewed_examples,
)

STORED = Path(__file__).parents[2] / "runs/samples/run-v2-reviewed"
RECORD = '{"a": 1.50, "b/c": {"d": "x", "e": "y"}, "lines": [{"f": 1, "g": 2}, {"f": 3}], "tags": ["t"]}'


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.csv"


@pytest.mark.parametrize(
    ("checked", "shaped", "labels"),
    [
        (["/a"], [], '{"a": 1.50}'),
        (["/gone", "/b~1c/e"], [], '{"b/c": {"e": "y"}, "gone": null}'),
        (["/lines/1/f", "/lines/1/g", "/tags"], [], '{"lines": [{}, {"f": 3, "g": null}], "tags": ["t"]}'),
        ([], ["/lines"], '{"lines": [{}, {}]}'),
    ],
)
def test_only_what_was_checked_is_a_label(checked, shaped, labels):
    assert Correction(RECORD, tuple(checked), tuple(shaped)).labels == labels


def test_a_file_of_version_1_gives_its_examples_until_the_output_is_edited(tmp_path):
    output = shutil.copytree(STORED, tmp_path / "run") / "out.jsonl"
    labels = {example.text.split()[0]: json.loads(example.json) for example in reviewed_examples(output)}
    assert labels == {"Al": {"total": 7.5}, "Bea": {"staff": ["Ann", "Bo"], "lines": []}}
    output.write_bytes(output.read_bytes().replace(b'"Cleo"', b'"Cleo Stores"'))
    assert reviewed_examples(output) is None


def test_a_file_that_is_cut_off_anywhere_keeps_its_whole_lines_and_takes_more(output):
    (corrections := Corrections(output)).add(CheckedDocument("Zoë \ud800", "a.txt"), Correction(RECORD, ("/a",)))
    whole = corrections.path.read_bytes()
    corrections.add(CheckedDocument("Bo", "b.txt"), Correction(RECORD, ("/tags",)))
    longer = corrections.path.read_bytes()
    for end in range(len(whole), len(longer), 9):
        corrections.path.write_bytes(longer[:end])
        Corrections(output).add(CheckedDocument("Cy", "c.txt"), Correction(RECORD, ("/a",)))
        assert {example.text for example in reviewed_examples(output)} == {"Zoë \ud800", "Cy"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 1', b'"version": 2', "has version 2"),
        (b'"checked": [', b'"checked": [1, ', "damaged at line 3"),
        (b"Ada", b"Bo", "damaged at line 3"),
        (b"structgen-", b"", "not written by structgen review"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(output, old, new, message):
    (corrections := Corrections(output)).add(CheckedDocument("Ada", "a.txt"), Correction(RECORD, ("/a",)))
    corrections.path.write_bytes(corrections.path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        reviewed_examples(output)


@pytest.mark.parametrize("seed", range(3))
def test_writers_that_take_turns_share_one_history(output, seed):
    rng, writers, history = random.Random(seed), [Corrections(output) for _ in range(3)], []
    for number in range(60):
        writer = rng.choice(writers)
        if rng.random() < 0.4:
            assert writer.undo() == ((document_key(history.pop()[0]), "") if history else None)
        else:
            history.append((text := rng.choice("abcd"), str(number)))
            writer.add(CheckedDocument(text, text), Correction(str(number), ("",)))
        assert {example.text: example.json for example in reviewed_examples(output) or ()} == dict(history)

"""A run that an earlier release began is finished with the model that it was begun with."""

import json
import os
from pathlib import Path

import pytest

from structgen import pull
from structgen._internal.files import fingerprint
from structgen.backends.llamacpp import hub
from tests.backends.llamacpp.hub.checkpoints import checkpoint_files, save
from tests.cli.running import run, write

SCHEMA = json.dumps({"properties": {"paid": {"type": "boolean"}}, "required": ["paid"]})
COMMAND = ["extract", "in.csv", "-j", SCHEMA, "-t", "1"]


def begin(*flags, cut_to=1):
    """Leaves what a run that was killed after `cut_to` of its two records would."""
    write({"in.csv": "text\nIt is paid.\nIt is overdue.\n"})
    assert run(*COMMAND, "-o", "out.jsonl", *flags).status == 0
    for path, lines in (Path("out.jsonl"), cut_to), (Path("out.jsonl.resume"), cut_to + 1):
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:lines]))


def model_of(output):
    return json.loads(Path(f"{output}.resume").read_text().partition("\n")[0])["settings"]["model"]


def test_a_run_of_the_first_default_model_resumes_without_naming_it(monkeypatch):
    begin("-m", "HuggingFaceTB/SmolLM2-360M-Instruct")
    monkeypatch.setattr(hub, "earlier_file", lambda source: None)  # As on a machine that has no file of version 1.
    status, _, err = run(*COMMAND, "-o", "out.jsonl")
    assert (status, len(Path("out.jsonl").read_text().splitlines())) == (0, 2)
    assert "using HuggingFaceTB/SmolLM2-360M-Instruct" in err
    assert "1 came from an earlier run" in err
    monkeypatch.setattr(hub, "pull", lambda source: pytest.fail("a finished run needs no model"))
    assert run(*COMMAND, "-o", "out.jsonl").status == 0


@pytest.fixture
def reconverted(tmp_path, monkeypatch):
    """The flags for a folder that version 1 converted with the wrong template, and the file that it made."""
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path / "cache"))
    files = checkpoint_files(config={"max_position_embeddings": 4096})
    wrong = pull(save(tmp_path / "other" / "m", files))
    right = pull(save(tmp_path / "m", files | {"chat_template.jinja": b"{{ messages[-1].content }}{{ messages }}"}))
    earlier = tmp_path / "cache" / "converted-v1" / right.name
    os.renames(wrong, earlier)
    assert fingerprint(earlier) != fingerprint(right)
    return ["-m", str(tmp_path / "m")], earlier


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_run_resumes_with_the_file_that_version_1_converted(reconverted, flags):
    named, earlier = reconverted
    begin("-m", str(earlier))
    status, _, err = run(*COMMAND, "-o", "out.jsonl", *named, *flags)
    assert (status, f"using {earlier}" in err, "1 came from an earlier run" in err) == (0, True, True)


def test_reused_records_are_joined_by_those_of_the_same_model(reconverted):
    named, earlier = reconverted
    begin("-m", str(earlier))
    assert run(*COMMAND, "-o", "new.jsonl", "--reuse", "out.jsonl", *named).status == 0
    assert model_of("new.jsonl") == model_of("out.jsonl")


def test_a_finished_run_that_is_overwritten_takes_todays_model(reconverted):
    named, earlier = reconverted
    begin("-m", str(earlier), cut_to=2)
    before = model_of("out.jsonl")
    assert run(*COMMAND, "-o", "out.jsonl", "--overwrite", *named).status == 0
    assert model_of("out.jsonl") != before


def test_a_run_of_some_other_model_is_still_refused(reconverted, tiny):
    begin("-m", str(tiny.path))
    assert "it was made with another model" in run(*COMMAND, "-o", "out.jsonl", *reconverted[0]).err

"""The command itself on the files of an earlier release, so that the digests of its settings cannot drift."""

import shutil
from pathlib import Path

from tests.cli.running import in_scratch_folder, run  # noqa: F401

STORED = Path(__file__).parent / "samples" / "run-v1"
MODEL = Path(__file__).parents[1] / "backends/llamacpp/hub" / "converted-v1.gguf"  # A finished run does not load it.
COMMAND = ["extract", "in", "-o", "out.tsv", "--report", "report.html", "-m", str(MODEL), "-j", "schema.json"]
COMMAND += ["--max-digits", "4", "--verbatim", "--instructions", "Be brief.", "--examples", "examples.json"]
COMMAND += ["--temp", "0.5", "--seed", "1", "--chat-template", "chatml"]


def test_a_run_of_version_1_and_its_report_are_known_for_the_commands_own():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    status, _, err = run(*COMMAND)
    assert (status, err) == (0, "4 records: 4 extracted, 0 failed. 4 came from an earlier run.\n")
    assert Path("out.tsv").read_bytes() == (STORED / "out.tsv").read_bytes()

import re
import shlex
from pathlib import Path

import pytest

from tests.cli.running import in_scratch_folder, run  # noqa: F401

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
TRANSCRIPTS = re.findall(r"^\$ structgen (.*)\n((?:[^$`].*\n)+)", PAGE, re.MULTILINE)


@pytest.mark.parametrize(("command", "output"), TRANSCRIPTS, ids=[command.split()[0] for command, _ in TRANSCRIPTS])
def test_the_manual_shows_what_commands_print(command, output):
    assert run(*shlex.split(command)).out == output

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("typed_program.py")
# Without --outputjson, pyright asks the network for its newest version.
CHECKERS = {"mypy": ["mypy", "--strict"], "pyright": ["pyright", "--outputjson", "--pythonpath", sys.executable]}


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_type_checker_sees_the_users_own_types_and_mistakes(checker):
    command = [sys.executable, "-m", *CHECKERS[checker], PROGRAM]
    done = subprocess.run(command, cwd=PROGRAM.parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr

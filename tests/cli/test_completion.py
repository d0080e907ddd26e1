"""The scripts, in real shells."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cli.running import in_scratch_folder, run, write  # noqa: F401

pty = pytest.importorskip("pty")

PATH = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

# What is typed after `structgen`, and the last word after a press of Tab.
CASES = {
    "gen": "generate",
    "--vers": "--version",
    "generate --max-rea": "--max-reasoning-tokens",
    "generate Hi --no-desc": "--no-describe",
    "generate Hi --builtin inv": "invoice",
    "generate Hi --whitespace co": "compact",
    "generate Hi -fa of": "off",
    "generate Hi -j ord": "order.json",
    "generate Hi -m my": "my model.gguf",
    "sample sem": "semver",
    "sample ch": "checks.json",
    "check -j order.json ch": "checks.json",
    "sample ord": "order.json",
    "check semver --lines ord": "order.json",
    "extract -o out.csv ord": "order.json",
    "extract order.json --output-format ts": "tsv",
    "serve --tool-format gene": "generic",
    "serve --slot-save-path ol": "old",
    "completion z": "zsh",
}


def pressing_tab(command, setup):
    """Types each case into a terminal, where `structgen` is a function that notes its last word."""
    lines = [
        setup,
        'structgen() { printf "%s\\n" "${@: -1}" >> words; }',
        *(f"structgen {it}\t" for it in CASES),
        "exit",
    ]
    keyboard, terminal = pty.openpty()
    environment = {"PATH": PATH, "HOME": os.getcwd(), "TERM": "vt100"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(command, env=environment, start_new_session=True, **streams) as shell:
        os.close(terminal)
        os.write(keyboard, "".join(line + "\n" for line in lines).encode())
        (deadline := threading.Timer(60, shell.kill)).start()
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while os.read(keyboard, 4096):
                pass
        deadline.cancel()
    os.close(keyboard)
    return Path("words").read_text().splitlines()


def bash():
    return pressing_tab(["bash", "--norc", "-i"], "source ./script")


def zsh():
    return pressing_tab(["zsh", "-fi"], "autoload compinit; compinit -uD; source ./script")


def fish():
    program = 'source script; for line in $argv; echo (complete -C "structgen $line" | string split -f1 \\t); end'
    environment = {"PATH": PATH, "HOME": os.getcwd()}
    offers = subprocess.check_output(["fish", "-c", program, "--", *CASES], text=True, env=environment).splitlines()
    return [offer or typed.split()[-1] for offer, typed in zip(offers, CASES, strict=True)]


@pytest.mark.parametrize("shell", [bash, zsh, fish])
def test_tab_completes_commands_flags_names_choices_and_files(shell):
    if not shutil.which(shell.__name__):
        pytest.skip(f"{shell.__name__} is not installed")
    write(
        {
            "script": run("completion", shell.__name__).out,
            "order.json": "",
            "checks.json": "",
            "my model.gguf": "",
            "old/slot": "",
        }
    )
    assert dict(zip(CASES, (word.rstrip("/") for word in shell()), strict=True)) == CASES

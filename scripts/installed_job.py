"""What a user does after installing. It runs outside the checkout, with the interpreter of the environment to check.

With --readme it runs the README's three uses on the default model. Otherwise it needs nothing from the network, which
is how cibuildwheel runs it on each wheel.

Usage: installed_job.py [--readme | --lite]
"""

import runpy
import shutil
import subprocess
import sys
import sysconfig
from importlib import util
from pathlib import Path

from pydantic import BaseModel, Field

import structgen
from structgen import Grammar, Matcher, Vocabulary
from structgen.errors import MissingExtraError
from structgen.testing import ScriptedModel

COMMAND = Path(sysconfig.get_path("scripts"), "structgen")
TEXT = "Ada Lovelace died at 36."


class Person(BaseModel):
    name: str = Field(max_length=40)
    age: int = Field(ge=0, le=130)


def command(*arguments):
    return subprocess.run([COMMAND, *arguments], stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def check_without_model():
    assert Path(structgen.__file__).is_relative_to(sys.prefix), f"{structgen.__file__} is not the installed copy"
    date = Grammar.builtin("iso-date")
    assert date.matches("2024-02-29")
    assert not date.matches("2023-02-29")
    assert Grammar.from_lark('start: "a"+').matches("aa")
    assert Grammar.from_type(Person).matches('{"name": "Ada", "age": 36}')

    vocabulary = Vocabulary([b"y", b"e", b"s", b"yes", b"n", b"o", b""], end_tokens=[6])
    row = vocabulary.new_bitmask()
    Matcher(Grammar.from_regex("yes|no"), vocabulary).fill_bitmask(row)
    assert row[0] == 0b0011001

    assert "root ::=" in command("compile", "--builtin", "invoice")
    assert command("--version").startswith(f"structgen {structgen.__version__} ")
    assert ScriptedModel(['{"name": "Ada Lovelace", "age": 36}']).extract(TEXT, Person).value.age == 36


def check_without_llama_cpp():
    assert not util.find_spec("llama_cpp"), "llama.cpp is installed"
    for needs_it in (structgen.Model, structgen.pull, lambda: Vocabulary.from_gguf("model.gguf")):
        try:
            needs_it()
        except MissingExtraError as error:
            advice = str(error).splitlines()[-1]
        else:
            raise AssertionError(f"{needs_it} did not miss llama.cpp")
        assert "llama-cpp-python==" in advice


def check_readme():
    """The clone's root stays off the path, since its source folder would hide the installed package."""
    root = Path(__file__).parents[1]
    shutil.copytree(root / "examples/invoices", "invoices")
    runpy.run_path(root / "tests/manual.py")["run_page"](root / "README.md")
    assert Path("invoices.xlsx").exists()


if __name__ == "__main__":
    check_without_model()
    for flag in sys.argv[1:]:
        {"--readme": check_readme, "--lite": check_without_llama_cpp}[flag]()

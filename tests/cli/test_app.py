"""The command line as a whole: its help, its names, and the ways in which it ends."""

import collections
import inspect
import re
import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest
import typer

from structgen import Model, Sampling
from structgen.cli.app import COMMANDS, create_app
from structgen.constraints.schema import SchemaOptions
from structgen.constraints.schema.options import SchemaSettings
from structgen.extraction import ExtractOptions
from structgen.requests import Options
from structgen.requests.options import Settings
from structgen.server import ServerSettings
from tests.cli.running import in_scratch_folder, run  # noqa: F401

ROOT = typer.main.get_command(create_app())
PAGES = [(), *((name,) for name in COMMANDS)]

# Keywords that take Python objects, or that only mean something beside other calls on the same model.
ONLY_IN_PYTHON = {"cancel", "logits_processors", "stopping_criteria", "sampling", "slot"}
ONLY_IN_PYTHON |= {"tools", "tool_choice", "parallel_tool_calls", "check_calls", "continue_final_message"}
RENAMED = {
    "source": "model",
    "api_keys": "api_key",
    "allowed_hosts": "allowed_host",
    "extractors": "extractor",
    "allowed_origins": "allowed_origin",
}


def defaults_of(function):
    return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}


def options_of(command):
    return {flag: it for it in ROOT.commands[command].params for flag in it.opts if flag.startswith("-")}


def flag_of(keyword):
    return "--" + RENAMED.get(keyword, keyword).replace("_", "-")


@pytest.mark.parametrize("words", PAGES, ids=" ".join)
def test_help_fits_80_columns_and_names_every_flag_whole(words, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    page = run(*words, "--help")
    assert (page.status, page.err, page) == (0, "", run(*words, "-h"))
    assert [line for line in page.out.splitlines() if len(line) > 80] == []
    for command in words:
        for flag, option in options_of(command).items():
            assert (flag in re.split(r"[\s,]+", page.out)) != option.hidden
            assert option.help.endswith(".")


@pytest.mark.parametrize("words", PAGES, ids=" ".join)
def test_the_examples_in_help_use_real_options(words):
    examples = run(*words, "--help").out.split("Examples:\n")[1].split("\n\n")[0]
    calls = re.findall(r"\bstructgen (\w+)((?:'[^']*'|[^|<>#)\n])*)", examples)
    assert len(calls) >= 2
    for name, rest in calls:
        if "--help" not in rest:
            assert ROOT.commands[name].make_context(name, shlex.split(rest)).args == []


@pytest.mark.parametrize(
    ("keywords", "commands"),
    [
        (defaults_of(Model), "generate extract serve"),
        (defaults_of(Sampling), "generate extract serve"),
        (SchemaOptions.__annotations__, "generate extract compile check sample explain"),
        (Options.__annotations__.keys() - {"tool_format", "max_tools"}, "generate"),
        (ExtractOptions.__annotations__, "extract"),
        (defaults_of(ServerSettings), "serve"),
    ],
    ids=["Model", "Sampling", "SchemaOptions", "Options", "ExtractOptions", "ServerSettings"],
)
def test_each_python_keyword_is_a_flag(keywords, commands):
    for command in commands.split():
        assert set(map(flag_of, set(keywords) - ONLY_IN_PYTHON)) - options_of(command).keys() == set(), command


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        (Model, "serve"),
        (Sampling, "serve"),
        (ServerSettings, "serve"),
        (Settings, "generate"),
        (SchemaSettings, "compile"),
    ],
)
def test_help_shows_the_librarys_defaults(kind, command):
    plain = {name: value for name, value in defaults_of(kind).items() if isinstance(value, int | float | str) and value}
    assert plain
    for name in plain.keys() - ONLY_IN_PYTHON:
        value = plain[name]
        shown = options_of(command)[flag_of(name)].show_default.removeprefix("the model's own, or ")
        assert ("yes" if value is True else f"{value:.9g}" if isinstance(value, float) else str(value)) == shown, name


def test_a_flag_has_the_same_other_names_in_every_command():
    names = collections.defaultdict(set)
    for command in COMMANDS:
        for flag, option in options_of(command).items():
            names[flag].add(option.opts[0])
    # In llama.cpp it is a number of tokens, and in `head` and `shuf` one of lines.
    assert {flag: others for flag, others in names.items() if len(others) > 1} == {"-n": {"--max-tokens", "--count"}}


def test_the_version_is_the_installed_one():
    outcome = run("--version")
    assert (outcome.status, outcome.out.split()[:2]) == (0, ["structgen", version("structgen")])


@pytest.mark.parametrize("arguments", [["nonsense"], ["sample", "--nonsense"], ["sample", "--whitespace", "wide"]])
def test_a_mistyped_word_has_the_status_of_any_error(arguments):
    outcome = run(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert arguments[-1] in outcome.err


def test_the_list_of_commands_loads_none_of_the_library():
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from structgen.cli import main; main()"
    modules = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, text=True, check=True)
    assert {"typer", "structgen.constraints.grammar", "numpy"} & set(modules.stdout.split()) == {"typer"}


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_during_an_import_is_quiet(module):
    hook = f"lambda event, details: event == 'import' and details[0] == {module!r} and signal.raise_signal(2)"
    program = f"import signal, sys; sys.addaudithook({hook}); from structgen.cli import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, "generate", "--help"], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (130, "", "")


def test_a_reader_that_leaves_ends_the_command_quietly():
    command = [sys.executable, "-m", "structgen", "sample", "--regex", "a{99}", "-n", "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(3) == b"aaa"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)

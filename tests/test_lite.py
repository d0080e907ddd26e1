"""The install without llama.cpp. `make check-install` tries the real wheel."""

import base64
import hashlib
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest
from pydantic import BaseModel

import structgen
from scripts import lite_wheel
from structgen._internal import extras
from structgen.errors import MissingExtraError
from structgen.testing import ScriptedModel
from tests.cli.running import run
from tests.test_packaging import PROJECT, ROOT

GGUF, PINNED = (need for need in PROJECT["dependencies"] if need.startswith(("gguf", "llama-cpp-python")))
LEARNING = [need for need in PROJECT["dependencies"] if need.startswith(("scikit-learn", "scipy"))]
NEEDS = [*PROJECT["dependencies"], 'openai>=2; extra == "openai"']
README = "Version: this line is a part of the README.\n"
LABELS = [("Alan is 41.", {"age": 41})]


class Person(BaseModel):
    age: int


@pytest.fixture
def whole(tmp_path):
    needs = "".join(f"Requires-Dist: {need}\n" for need in NEEDS)
    with zipfile.ZipFile(path := tmp_path / "structgen-1.2-cp311-cp311-linux_x86_64.whl", "w") as wheel:
        (kernel := zipfile.ZipInfo("structgen/_native.so")).external_attr = 0o100755 << 16
        wheel.writestr(kernel, b"\0\xff")
        wheel.writestr("structgen-1.2.dist-info/RECORD", "")
        wheel.writestr("structgen-1.2.dist-info/METADATA", f"Name: structgen\nVersion: 1.2\n{needs}\n{README}")
    return path


@pytest.fixture
def lite(whole, tmp_path):
    path = lite_wheel.write_lite(whole, tmp_path / "lite")
    assert path.name == "structgen-1.2+lite-cp311-cp311-linux_x86_64.whl"
    with zipfile.ZipFile(path) as wheel:
        assert wheel.getinfo("structgen/_native.so").external_attr >> 16 == 0o100755
        wheel.extractall(tmp_path / "site")
    return metadata.PathDistribution(tmp_path / "site/structgen-1.2+lite.dist-info")


@pytest.fixture
def without_llama_cpp(monkeypatch):
    from structgen.backends.llamacpp import library

    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    monkeypatch.setattr("structgen.backends.llamacpp.hub.sources._from_hub", lambda _: pytest.fail("it downloads"))
    library.api.cache_clear()


def test_the_lite_wheel_differs_in_its_label_and_in_four_requirements(lite):
    assert (lite.name, lite.version) == ("structgen", "1.2+lite")
    moved = {GGUF: "llama-cpp", PINNED: "llama-cpp", **dict.fromkeys(LEARNING, "learning")}
    assert lite.requires == [f'{need}; extra == "{moved[need]}"' if need in moved else need for need in NEEDS]
    assert lite.metadata.get_all("Provides-Extra") == ["llama-cpp", "learning"]
    assert lite.read_text("METADATA").endswith(README)


def test_the_lite_wheel_records_its_files_as_they_are(lite):
    *files, record = lite.files
    assert [file.name for file in (*files, record)] == ["_native.so", "METADATA", "RECORD"]
    for file in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest()).decode().rstrip("=")
        assert (file.hash.value, file.size) == (digest, len(file.read_binary()))


@pytest.mark.parametrize("name", ["missing/structgen-1-py3-none-any.whl", "structgen-1+lite-py3-none-any.whl", "a.whl"])
def test_only_a_whole_wheel_can_be_made_lite(name, tmp_path):
    done = subprocess.run([sys.executable, ROOT / "scripts/lite_wheel.py", name], cwd=tmp_path, capture_output=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert done.stderr.startswith(b"error: ")


@pytest.mark.parametrize(
    "use",
    [
        lambda: structgen.Model(),
        lambda: structgen.Model("owner/name"),
        lambda: structgen.pull(),
        lambda: structgen.Vocabulary.from_gguf("model.gguf"),
        lambda: structgen.Grammar.from_regex("a").to_llama_grammar(),
    ],
)
@pytest.mark.usefixtures("without_llama_cpp")
def test_what_needs_llama_cpp_says_how_to_add_it_before_any_download(use, lite, monkeypatch):
    found = metadata.distribution
    monkeypatch.setattr(metadata, "distribution", lambda name: lite if name == "structgen" else found(name))
    with pytest.raises(MissingExtraError, match=rf"(?s)needs llama\.cpp.* install '{GGUF}' {PINNED}$"):
        use()


@pytest.mark.parametrize("arguments", [["pull"], ["generate", "Hello"]])
@pytest.mark.usefixtures("without_llama_cpp")
def test_so_does_the_command_line(arguments):
    outcome = run(*arguments)
    assert outcome.status
    assert outcome.err.rstrip().endswith(f" install '{GGUF}' {PINNED}")


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.extract("Ada is 36.", Person, examples=LABELS),
        lambda model: structgen.evaluate(LABELS, Person, model=model),
    ],
)
def test_what_needs_scipy_says_how_to_add_it_before_any_work(use, lite, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    monkeypatch.setattr(metadata, "distribution", lambda _: lite)
    with pytest.raises(MissingExtraError, match=rf"(?s)\[learning\] extra.* install '{LEARNING[0]}' '{LEARNING[1]}'$"):
        use(ScriptedModel([]))


def test_the_version_of_llama_cpp_may_be_none(monkeypatch):
    assert extras.llama_cpp_version() == PINNED.replace("==", " ")
    monkeypatch.setattr(sys, "path", [])
    assert extras.llama_cpp_version() == "without llama.cpp"


def test_all_else_works_where_llama_cpp_cannot_be_imported():
    program = """
import sys
sys.modules["llama_cpp"] = sys.modules["gguf"] = sys.modules["scipy"] = sys.modules["sklearn"] = None
import structgen
from structgen import Grammar, Matcher, Vocabulary
from structgen.cli import main
from structgen.testing import ScriptedModel

assert all(hasattr(structgen, name) for name in structgen.__all__)
assert Matcher(Grammar.from_regex("a"), Vocabulary([b"a", b""], [1])).completion() == [0]
schema = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
assert ScriptedModel(['{"age": 36}']).extract("Ada died at 36.", schema).value == {"age": 36}
sys.argv[1:] = ["compile", "--regex", "a"]
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, encoding="utf-8")
    assert (done.stderr, done.stdout) == ("", 'root ::= "a"\n')

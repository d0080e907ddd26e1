"""The install script, against an index and a cache of the test's own. `make check-install` runs it in full."""

import platform
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import llama_cpp
import pytest

from scripts import install, llama_cpp_wheel, steps
from scripts.llama_cpp_wheel import find_wheel, fitting_kind
from scripts.steps import Step, StepError

NEED = "llama-cpp-python==0.3.38"
NAME = "llama_cpp_python-0.3.38"


def write_wheel(folder, origin, libraries=None, tag="py3-none-any"):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{NAME}-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{NAME}.dist-info/METADATA", "Metadata-Version: 2.1\nName: llama-cpp-python\nVersion: 0.3.38\n")
        wheel.writestr(f"{NAME}.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr("origin", origin)
        for name, data in (libraries or {}).items():
            wheel.writestr(f"llama_cpp/lib/{name}", data)
    return path


def found(prebuilt=None):
    with zipfile.ZipFile(find_wheel(Step("llama.cpp"), NEED, prebuilt)) as wheel:
        return wheel.read("origin").decode()


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "LOGS", tmp_path / "logs")
    monkeypatch.setattr(llama_cpp_wheel, "KEPT", tmp_path / "kept")
    monkeypatch.setattr(llama_cpp_wheel, "MAKERS_INDEX", (tmp_path / "maker").as_uri())
    monkeypatch.setattr(llama_cpp_wheel, "fitting_kind", lambda *_: "cpu")
    monkeypatch.setattr(llama_cpp_wheel, "_compile", lambda step, need, folder: write_wheel(folder, "compiled"))
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path / "pip"))
    for name in "CMAKE_ARGS", "PIP_NO_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def publish(tmp_path):
    def publish(kind, libraries=None):
        wheel = write_wheel(tmp_path / "maker" / kind / "llama-cpp-python", kind, libraries)
        wheel.with_name("index.html").write_text(f'<!DOCTYPE html><a href="{wheel.name}">{wheel.name}</a>')

    return publish


@pytest.mark.parametrize(
    ("system", "machine", "features", "kind"),
    [
        ("Darwin", "arm64", "", "metal"),
        ("Darwin", "x86_64", "", None),
        ("Linux", "x86_64", "avx avx2", "cpu"),
        ("Linux", "x86_64", "avx", None),
        ("Linux", "x86_64", "avx2 avx512f", None),
        ("Linux", "x86_64", "avx2 avx_vnni", None),
        ("Linux", "aarch64", "asimddp", None),
        ("Windows", "AMD64", "", None),
    ],
)
def test_a_ready_made_wheel_is_taken_only_where_it_has_all_of_the_processors_instructions(
    system, machine, features, kind
):
    assert fitting_kind(system, machine, set(features.split())) == kind


@pytest.mark.skipif(
    platform.system() != "Linux" or b"AVX2 = 1" not in llama_cpp.llama_print_system_info(), reason="it needs AVX2"
)
def test_the_makers_wheel_is_taken_if_its_library_loads_and_is_then_kept(publish, monkeypatch):
    publish("cpu", {path.name: path.read_bytes() for path in Path(llama_cpp.__file__).parent.glob("lib/*.so*")})
    assert found() == "cpu"
    monkeypatch.setattr(Step, "python", lambda *_: pytest.fail("the kept wheel needs no command"))
    assert found() == "cpu"


@pytest.mark.parametrize("libraries", [None, {"libllama.so": b"for another C library"}], ids=["absent", "broken"])
def test_without_a_wheel_that_works_it_is_compiled(publish, libraries, capsys):
    if libraries:
        publish("cpu", libraries)
    assert found() == "compiled"
    assert "there is none that can be reached and that suits" in capsys.readouterr().err


def test_pips_own_build_is_reused_unless_there_are_flags(tmp_path, monkeypatch):
    write_wheel(tmp_path / "pip/wheels/ab", "another platform's", tag="py3-none-none_such")
    write_wheel(tmp_path / "pip/wheels/cd", "pip's")
    assert found() == "pip's"
    monkeypatch.setenv("CMAKE_ARGS", "-DGGML_CUDA=on")
    assert found() == "compiled"


def test_a_kind_that_is_asked_for_never_gives_way_to_another(publish):
    publish("cu124")
    assert found("cu124") == "cu124"
    with pytest.raises(StepError, match="No matching distribution"):
        found("cu999")


def test_ctrl_c_does_not_pass_for_a_missing_wheel(monkeypatch):
    monkeypatch.setattr(steps, "_INTERRUPTED", threading.Event())
    with pytest.raises(KeyboardInterrupt):
        steps.interrupt()
    with pytest.raises(KeyboardInterrupt):
        found()


@pytest.mark.parametrize(("version", "is_kept"), [("0.3.38", True), ("0.3.38+cu124", True), ("0.3.3", False)])
def test_an_installed_build_of_the_pinned_release_is_kept(version, is_kept, monkeypatch):
    monkeypatch.setattr(install.metadata, "distributions", lambda name: [SimpleNamespace(version=version)])
    assert install.has_llama_cpp() == is_kept


def test_an_extra_brings_those_that_it_names():
    needs = install.requirements(["dev"])
    assert {"fastapi", "mkdocs", "numpy", "ruff"} <= {need.partition(">")[0] for need in needs}
    assert not [need for need in needs if need.startswith(("structgen", "llama"))]


@pytest.mark.parametrize(
    ("arguments", "flags", "cause"), [(["servr"], "", "no extra servr"), (["--prebuilt=cpu"], "-DX", "CMAKE_ARGS")]
)
def test_bad_arguments_are_refused(arguments, flags, cause, monkeypatch, capsys):
    monkeypatch.setenv("CMAKE_ARGS", flags)
    with pytest.raises(SystemExit):
        install.parse(arguments)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("  [12/86] /usr/bin/c++ -O3", "compiled 12 of 86 files"),
        ("  [ 40%] Building CXX object", "compiled 40%"),
        ("  Downloading https://index/a/b-1.0.tar.gz (79.4 MB)", "downloading b-1.0.tar.gz (79.4 MB)"),
        ("Downloading a.gguf of o/m (1.2 GB) to /cache", "Downloading a.gguf of o/m (1.2 GB) to /cache"),
        ("(…)main/model.safetensors:  58%|###   | 409M/705M", "model.safetensors, 58%"),
    ],
)
def test_a_step_says_how_far_its_command_has_come(line, said, monkeypatch, tmp_path):
    """The command goes on until that has been said."""
    monkeypatch.setattr(steps, "TICK_SECONDS", 0.01)
    step, heard = Step("step"), tmp_path / "heard"
    monkeypatch.setattr(step, "say", lambda text: text == said and heard.touch())
    waiting = f"[os.path.exists({str(heard)!r}) or time.sleep(0.02) for _ in range(1000)]"
    step.python("-c", f"import os, time; print({line!r}); {waiting}")
    assert heard.exists()


def test_a_failed_step_shows_its_last_lines_and_its_log(capsys, tmp_path):
    with pytest.raises(StepError):
        install.attempt("kernel", lambda step: step.python("-c", "raise SystemExit('no compiler')"))
    assert f"kernel: failed.\nno compiler\nThe whole log is in {tmp_path / 'logs'}" in capsys.readouterr().err

"""What pyproject.toml declares is what the code needs. `make check-install` tries the built packages themselves."""

import ast
import re
import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from structgen._internal import extras
from structgen.backends.llamacpp import hook

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PROJECT = SETTINGS["project"]
FOR_CONTRIBUTORS = ("dev", "docs", "test")
EXTRAS = {extra: needs for extra, needs in PROJECT["optional-dependencies"].items() if extra not in FOR_CONTRIBUTORS}
# The only code that may import an extra's packages. All else must work without them.
USERS = {
    "server": ("server/",),
    "mcp": ("agent/mcp/",),
    "mlx": ("integrations/mlx.py",),
    "ocr": ("documents/ocr/",),
    "openai": ("backends/openai/", "cli/"),
    "transformers": ("backends/transformers/", "integrations/torch.py", "integrations/transformers.py"),
    "parquet": ("extraction/examples/parquet.py", "runs/arrow.py", "runs/parquet.py"),
    "ray": ("integrations/ray.py", "runs/actors.py", "runs/arrow.py", "runs/pool.py", "runs/ray.py"),
}
# An adapter runs inside its engine, so whoever uses it has that engine and what it brings.
ENGINES = {
    "integrations/mlx.py": ["mlx", "mlx-cpu", "mlx-metal", "mlx-lm"],
    "integrations/sglang.py": ["sglang", "torch"],
    "integrations/vllm.py": ["vllm", "torch"],
}


def names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-") for requirement in requirements}


@pytest.fixture(scope="module")
def imports():
    """Each file of the package with each distribution that it imports."""
    providers, found = metadata.packages_distributions(), set()
    providers["opentelemetry"] = ["opentelemetry-api"]  # The SDK shares this namespace.
    for path in (ROOT / "structgen").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        assert not [name for name in modules if name.startswith(("opentelemetry.sdk", "opentelemetry.semconv"))]
        # annotationlib came with Python 3.14.
        for top in {name.partition(".")[0] for name in modules} - {
            *sys.stdlib_module_names,
            "annotationlib",
            "structgen",
        }:
            found |= {
                (path.relative_to(ROOT / "structgen").as_posix(), name) for name in names(providers.get(top, [top]))
            }
    return found


def test_each_file_imports_only_what_is_installed_with_it(imports):
    def declared(file):
        added = [need for extra, needs in EXTRAS.items() if file.startswith(USERS[extra]) for need in needs]
        return names(PROJECT["dependencies"] + added + ENGINES.get(file, []))

    assert {(file, name) for file, name in imports if name not in declared(file)} == set()


def test_only_llama_cpps_backend_imports_what_the_lite_wheel_lacks(imports):
    files = {file for file, name in imports if name in ("llama-cpp-python", "gguf")}
    assert {file.rpartition("/")[0] for file in files} == {"backends/llamacpp", "backends/llamacpp/hub"}


def test_each_requirement_is_imported(imports):
    declared = names(PROJECT["dependencies"]).union(*map(names, EXTRAS.values()))
    assert declared - {name for _, name in imports} == set()


def test_wheels_are_built_for_each_python_that_is_claimed():
    minors = re.findall(r"Python :: 3\.(\d+)", "\n".join(PROJECT["classifiers"]))
    assert SETTINGS["tool"]["cibuildwheel"]["build"] == [f"cp3{minor}-*" for minor in minors]
    assert PROJECT["requires-python"] == f">=3.{minors[0]}"


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_names_its_packages(extra):
    message = str(extras.missing_extra("A feature", extra))
    words = shlex.split(message.splitlines()[-1])
    assert f"[{extra}]" in message
    assert names(words[-len(EXTRAS[extra]) :]) == names(EXTRAS[extra])


@pytest.fixture
def installed_by_uv(tmp_path, monkeypatch):
    (tmp_path / "INSTALLER").write_text("uv")
    requirements = ["numpy>=2", 'ray[data]>=2,<3; extra == "ray"', 'array; extra == "xray"']
    (tmp_path / "METADATA").write_text("".join(f"Requires-Dist: {line}\n" for line in requirements))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))


@pytest.mark.parametrize(
    ("platform", "python", "has_pip", "command"),
    [
        ("linux", "/active/python", True, "python -m pip install 'ray[data]>=2,<3'"),
        ("linux", "/my env/python", True, "'/my env/python' -m pip install 'ray[data]>=2,<3'"),
        ("linux", "/env/python", False, "uv pip install --python /env/python 'ray[data]>=2,<3'"),
        ("win32", r"C:\env\python.exe", True, r'C:\env\python.exe -m pip install "ray[data]>=2,<3"'),
    ],
)
@pytest.mark.usefixtures("installed_by_uv")
def test_the_command_suits_the_environment_and_its_shell(platform, python, has_pip, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.which", lambda _: "/active/python")
        patch.setattr("importlib.util.find_spec", lambda _: has_pip)
        patch.setattr(sys, "executable", python)
        patch.setattr(sys, "platform", platform)
        assert extras.install_command("ray") == command


def test_a_copy_without_metadata_still_names_a_command(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    assert extras.install_command("mcp") == 'pip install ".[mcp]"'


def test_the_hook_into_llama_cpp_is_written_for_the_pinned_release():
    """With any other, it would stay off, and its tests would be skipped."""
    assert f"llama-cpp-python=={hook._RELEASE}" in PROJECT["dependencies"]

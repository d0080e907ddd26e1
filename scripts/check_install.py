"""Builds structgen from the last commit, installs it in clean environments outside the checkout, and uses it there.

Each way of installing runs the README's three uses, and then adds the extras with the commands that structgen's errors
name. The wheels are installed with no compiler in reach, and the lite one adds llama.cpp in the same way.
It needs `build`, `twine` and `uv`, which `make check-install` provides.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import urllib.request
import zipfile
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WAYS = ["wheel", "script", "sdist", "git", "lowest", "lite"]
# For each extra, code that needs it.
NEEDS = {
    "server": "import structgen.server",
    "mcp": "import structgen; structgen.MCPServer.stdio('never-started')",
    "ray": "import structgen.integrations.ray",
}
COMMANDS_THAT_NEED = {
    "server": ["serve"],
    "ray": ["extract", "letter.txt", "--builtin", "contact", "--ray"],
}


def run(*command, cwd=None, env=None):
    subprocess.run(command, cwd=cwd, env=env, check=True)


def refusal(*command, cwd):
    """The last line of the error that `command` fails with."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode, f"{command} did not fail"
    return done.stderr.splitlines()[-1].strip()


class Release:
    """A clone, its source archive, and wheels of llama-cpp-python and structgen. What `folder` holds is reused."""

    def __init__(self, folder):
        self.folder, self.clone, self.links = folder, folder / "clone", folder / "links"
        if not self.clone.exists():
            run("git", "clone", "--quiet", ROOT, self.clone)
        self.project = tomllib.loads((self.clone / "pyproject.toml").read_text("utf-8"))["project"]
        if not any(self.links.glob("*.whl")):
            # One wheel of llama-cpp-python serves every Python and every way.
            run(sys.executable, "-m", "scripts.install", "--wheels", self.links, cwd=self.clone)
        if not any(folder.glob("*.tar.gz")):
            run(sys.executable, "-m", "build", "--quiet", "--sdist", "--outdir", folder, self.clone)
        (self.sdist,) = folder.glob("*.tar.gz")
        listing = subprocess.check_output(["git", "ls-files"], cwd=self.clone, encoding="utf-8")
        self._files = set(listing.splitlines())
        self._check_sdist()

    def wheel(self, python):
        """Built from the source archive, so that a file which the archive lacks is missed here."""
        tag = subprocess.check_output([python, "-c", "import sys; print(sys.implementation.cache_tag)"], text=True)
        folder = self.folder / tag.strip()
        if not any(folder.glob("*.whl")):
            pip = [sys.executable, "-m", "pip", "--python", python]
            run(*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, self.sdist)
        (wheel,) = folder.glob("*.whl")
        self._check_wheel(wheel)
        return wheel

    def lite_wheel(self, python):
        wheel = self.wheel(python)
        run(sys.executable, self.clone / "scripts/lite_wheel.py", wheel, "--outdir", wheel.parent / "lite")
        (lite,) = wheel.parent.glob("lite/*.whl")
        self._check_wheel(lite)
        return lite

    def _check_sdist(self):
        with tarfile.open(self.sdist) as archive:
            held = {member.name.partition("/")[2] for member in archive if member.isfile()}
        assert held == self._files | {"PKG-INFO"}, f"the archive and the commit differ in {held ^ self._files}"
        run(sys.executable, "-m", "twine", "check", "--strict", self.sdist)

    def _check_wheel(self, wheel):
        code = {name for name in self._files if re.fullmatch(r"structgen/(?!.*/native/).*", name)}
        data = {f"structgen/data/{name}" for name in self._files if re.fullmatch(r"(grammars|schemas)/.*", name)}
        with zipfile.ZipFile(wheel) as archive:
            held = {name for name in archive.namelist() if ".dist-info/" not in name and not name.endswith("/")}
        kernel, hook = sorted((name for name in held if name.endswith((".so", ".pyd"))), reverse=True)
        differences = held ^ {*code, *data, kernel, hook}
        assert not differences, f"the wheel and the commit differ in {differences}"
        run(sys.executable, "-m", "twine", "check", "--strict", wheel)


class Environment:
    """A new virtual environment, whose folder is also where its commands run."""

    def __init__(self, folder, python, *, is_lowest):
        # Only uv can choose the oldest versions, and structgen's errors name uv where there is no pip.
        run(python, "-m", "venv", "--clear", *(["--without-pip"] if is_lowest else []), folder)
        self.options = ["--quiet", *(["--resolution=lowest-direct"] if is_lowest else [])]
        self.folder = folder
        self.python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
        self.structgen = self.python.with_name("structgen")

    def run(self, *command):
        run(*command, cwd=self.folder)

    def install_binary(self, *arguments):
        without_compiler = os.environ | {"PATH": str(self.python.parent)}
        run(self.python, "-m", "pip", "install", "--only-binary", ":all:", *arguments, env=without_compiler)

    def add_extra(self, extra):
        """Runs the command that the error names."""
        advice = refusal(self.python, "-c", NEEDS[extra], cwd=self.folder)
        if arguments := COMMANDS_THAT_NEED.get(extra):
            (self.folder / "letter.txt").write_text("Write to Ada.", "utf-8")
            assert refusal(self.structgen, *arguments, "-m", MODEL, cwd=self.folder) == advice
        print(f"$ {advice}", flush=True)
        self.run(*shlex.split(advice), *self.options)
        self.run(self.python, "-c", NEEDS[extra])

    def add_llama_cpp(self, links):
        advice = refusal(self.python, "-c", "import structgen; structgen.Model()", cwd=self.folder)
        assert refusal(self.structgen, "pull", MODEL, cwd=self.folder) == advice
        print(f"$ {advice}", flush=True)
        self.run(*shlex.split(advice), *self.options, "--find-links", links)

    def check_playground(self):
        command = [self.structgen, "serve", "-m", MODEL, "-t", "1", "--port", "0"]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, encoding="utf-8") as server:
            try:
                url = address(server)
                files = re.findall(r'(?:src|href)="[./]*(static/[^"]+)"', fetch(url))
                assert files, "the playground's page names no script"
                assert all(fetch(f"{url}/{name}") for name in files)
                assert '"content":"ok"' in fetch(f"{url}/completion", b'{"prompt": "Well?", "regex": "ok"}')
            finally:
                server.terminate()


def address(server):
    for line in server.stderr:
        print(line, end="", flush=True)
        if found := re.search(r"http://\S+", line):
            return found[0]
    raise AssertionError("the server ended before it listened")


def fetch(url, body=None):
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
        return reply.read().decode()


def install(release, way, python):
    environment = Environment(release.folder / "environment", python, is_lowest=way == "lowest")
    options = [*environment.options, "--find-links", release.links]
    if way == "lowest":
        # Only what is named counts as direct, so the wheel's own requirements are named beside it.
        wanted = [release.wheel(environment.python), *release.project["dependencies"]]
        environment.run("uv", "pip", "install", "--python", environment.python, *options, *wanted)
    elif way == "wheel":
        environment.install_binary(release.wheel(environment.python), *options)
    elif way == "script":
        run(environment.python, "-m", "scripts.install", cwd=release.clone)
    elif way == "lite":
        environment.install_binary(release.lite_wheel(environment.python), *environment.options)
        environment.run(environment.python, release.clone / "scripts/installed_job.py", "--lite")
        environment.add_llama_cpp(release.links)
    else:
        archives = {"sdist": release.sdist, "git": f"git+{release.clone.as_uri()}"}
        environment.run(environment.python, "-m", "pip", "install", *options, archives[way])
    return environment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", nargs="+", default=[sys.executable], help="the interpreters to install for")
    parser.add_argument(
        "--ways",
        nargs="+",
        default=WAYS,
        choices=WAYS,
        help="script: scripts.install; lowest: the wheel on the oldest packages; lite: without llama.cpp",
    )
    parser.add_argument("--extras", nargs="*", default=list(NEEDS), choices=list(NEEDS))
    parser.add_argument("--folder", type=Path, help="keep the builds here, and reuse them; by default a temporary one")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # For uv.
    with ExitStack() as stack:
        folder = arguments.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        release = Release(folder.resolve())
        for python in arguments.python:
            for way in arguments.ways:
                environment = install(release, way, python)
                environment.run(environment.python, release.clone / "scripts/installed_job.py", "--readme")
                for extra in arguments.extras:
                    environment.add_extra(extra)
                if "server" in arguments.extras:
                    environment.check_playground()
                print(f"Passed: {way}, with {python}", flush=True)


if __name__ == "__main__":
    main()

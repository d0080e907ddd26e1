"""Installs structgen into the Python that runs this, in well under half the time of `pip install .`.

It compiles only the parts of llama.cpp that structgen loads, or takes a ready-made wheel. Meanwhile it installs the
other packages and downloads the default model. Run it in a clone. It needs only the standard library and pip.
"""

import argparse
import os
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from scripts.llama_cpp_wheel import find_wheel
from scripts.steps import LOGS, ROOT, Step, StepError, interrupt

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        "structgen needs Python 3.11 or newer. With make, run `make clean`, then add PYTHON=python3.13 or the like."
    )

import tomllib

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
(LLAMA_CPP,) = (need for need in PROJECT["dependencies"] if need.startswith("llama-cpp-python"))
# `pull` would ask for llama.cpp first, which is still being compiled.
DOWNLOAD = "from structgen.backends.llamacpp.hub.sources import locate; locate(None)"


def requirements(extras):
    """Those of structgen and its `extras`, but for llama-cpp-python."""
    found = [need for need in PROJECT["dependencies"] if need != LLAMA_CPP]
    for need in (need for extra in extras for need in PROJECT["optional-dependencies"][extra]):
        inner = re.fullmatch(r"structgen\[(.*)\]", need)
        found += requirements(inner[1].split(",")) if inner else [need]
    return list(dict.fromkeys(found))


def has_llama_cpp():
    """A label such as +cu124 does not count, as it does not for pip."""
    versions = (it.version.partition("+")[0] for it in metadata.distributions(name="llama-cpp-python"))
    return LLAMA_CPP.partition("==")[2] in versions


def attempt(name, work, *arguments):
    """Does one step. A failure is told at once, but the steps beside it go on, so that their work is kept."""
    step = Step(name)
    try:
        result = work(step, *arguments)
    except StepError as error:
        step.say(str(error))
        raise
    step.say("done")
    return result


def install_packages(step, options):
    step.say(f"installing what structgen needs into {sys.prefix}")
    # In a clone's own environment, Python can write the bytecode of the few modules that it imports.
    step.pip("install", *["--no-compile"] * options.editable, *requirements(options.extras))


def install_structgen(step, options):
    step.say("compiling its kernel")
    step.pip("install", "--verbose", "--no-deps", *["--editable"] * options.editable, ".")


def download_model(step):
    step.python("-c", DOWNLOAD, TQDM_POSITION="-1")  # The hub's client then draws its bars into a pipe too.


def install_llama_cpp(step, wheel):
    if wheel:
        step.pip("install", "--no-deps", "--force-reinstall", wheel)
    step.pip("install", LLAMA_CPP)  # This adds what it requires.


def install(options, threads):
    # A build that is there already may be one for a GPU.
    keeps_llama_cpp = has_llama_cpp() and not options.prebuilt and not os.environ.get("CMAKE_ARGS")
    wheel = None if keeps_llama_cpp else threads.submit(attempt, "llama.cpp", find_wheel, LLAMA_CPP, options.prebuilt)
    attempt("packages", install_packages, options)
    if options.model:
        threads.submit(attempt, "model", download_model)  # If it fails, the first `Model()` tries again.
    attempt("structgen", install_structgen, options)
    attempt("llama-cpp-python", install_llama_cpp, wheel and wheel.result())


def build_structgen(step, folder):
    step.say(f"compiling its kernel into {folder}")
    step.pip("wheel", "--verbose", "--no-deps", "--wheel-dir", folder, ".")


def build_wheels(options, threads):
    wheel = threads.submit(attempt, "llama.cpp", find_wheel, LLAMA_CPP, options.prebuilt)
    for earlier in [*options.wheels.glob("structgen-*.whl"), *options.wheels.glob("llama_cpp_python-*.whl")]:
        earlier.unlink()  # pip refuses two wheels of one package.
    attempt("structgen", build_structgen, options.wheels.absolute())
    shutil.copy(wheel.result(), options.wheels)


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m scripts.install", description=__doc__)
    parser.add_argument("extras", nargs="*", metavar="EXTRA", help=", ".join(PROJECT["optional-dependencies"]))
    parser.add_argument("--editable", action="store_true", help="use the code of the clone, and not a copy")
    parser.add_argument("--no-model", dest="model", action="store_false", help="do not download the default model")
    parser.add_argument("--prebuilt", metavar="KIND", help="take this wheel of the maker's: cpu, metal, cu124...")
    parser.add_argument("--wheels", type=Path, metavar="FOLDER", help="install nothing, and write both wheels here")
    options = parser.parse_args(arguments)
    if unknown := set(options.extras) - PROJECT["optional-dependencies"].keys():
        parser.error(f"there is no extra {min(unknown)}. Choose from {', '.join(PROJECT['optional-dependencies'])}.")
    if options.prebuilt and os.environ.get("CMAKE_ARGS"):
        parser.error("CMAKE_ARGS is set, but --prebuilt compiles nothing. Use one of the two.")
    return options


def main(arguments=None):
    options = parse(arguments)
    print(f"The logs of this install are in {LOGS}", file=sys.stderr)
    signal.signal(signal.SIGINT, interrupt)
    try:
        with ThreadPoolExecutor() as threads:
            (build_wheels if options.wheels else install)(options, threads)
    except StepError:
        sys.exit("The install failed, as said above. Run the same command to go on from there.")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

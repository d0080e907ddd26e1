"""Gets a wheel of llama-cpp-python in the quickest way that runs a model as fast as a plain build does."""

import hashlib
import os
import platform
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

from scripts.steps import ROOT, StepError

MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
KEPT = ROOT / "build" / "llama-cpp-python"
# The maker's wheels for x86-64 stop at AVX2, so a processor with any of these is faster on a build of its own.
_BEYOND_AVX2 = {"avx512f", "avx_vnni", "amx_int8"}
_SYSTEM_INFO = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.llama_backend_init()
library.llama_print_system_info.restype = ctypes.c_char_p
print(library.llama_print_system_info().decode())
"""


def find_wheel(step, requirement, prebuilt=None):
    """The path of the wheel. `prebuilt` names one of the maker's kinds, and then no other will do."""
    flags = os.environ.get("CMAKE_ARGS", "").strip()
    computer = platform.system(), platform.machine(), sorted(_features())  # Several may share a clone.
    folder = KEPT / hashlib.sha256(repr((requirement, prebuilt, flags, computer)).encode()).hexdigest()[:12]
    if kept := next(folder.glob("*.whl"), None):
        step.say(f"using the wheel in {folder}")
        return kept
    with tempfile.TemporaryDirectory() as scratch:
        if prebuilt:
            wheel = _from_maker(step, requirement, prebuilt, Path(scratch))
        else:
            wheel = None if flags else _ready_made(step, requirement, Path(scratch))
            wheel = wheel or _compile(step, requirement, Path(scratch, "compiled"))
        folder.mkdir(parents=True, exist_ok=True)
        step.say(f"keeping the wheel ({wheel.stat().st_size / 1e6:.0f} MB) in {folder}")
        return Path(shutil.move(wheel, folder / "partial")).replace(folder / wheel.name)


def fitting_kind(system, machine, features):
    """The kind of the maker's wheels that loses no speed on such a computer, if there is one."""
    if (system, machine) == ("Darwin", "arm64"):
        return "metal"
    if (system, machine) == ("Linux", "x86_64") and "avx2" in features and not features & _BEYOND_AVX2:
        return "cpu"
    return None


def _features():
    """The processor's, where Linux lists them."""
    text = info.read_text() if (info := Path("/proc/cpuinfo")).exists() else ""
    return set(" ".join(re.findall(r"^(?:flags|Features)\s*:(.*)", text, re.MULTILINE)).split())


def _ready_made(step, requirement, scratch):
    try:
        return _from_pips_cache(step, requirement, scratch / "cached")
    except StepError:
        pass
    if kind := fitting_kind(platform.system(), platform.machine(), _features()):
        try:
            wheel = _from_maker(step, requirement, kind, scratch / "prebuilt")
            if kind != "cpu" or "AVX2 = 1" in _system_info(step, wheel, scratch / "unpacked"):
                return wheel
        except (StepError, zipfile.BadZipFile):
            pass
        step.say("there is none that can be reached and that suits this computer")
    return None


def _from_pips_cache(step, requirement, folder):
    paths = step.pip("cache", "list", "--format=abspath", "llama_cpp_python")
    links = [f"--find-links={path}" for path in paths if path.endswith(".whl")]
    wheel = _download(step, requirement, folder, "--no-index", *links)
    step.say("using the wheel that pip has already")
    return wheel


def _from_maker(step, requirement, kind, folder):
    step.say(f"looking for the maker's wheel at {MAKERS_INDEX}/{kind}")
    return _download(step, requirement, folder, f"--index-url={MAKERS_INDEX}/{kind}", "--retries=0", "--timeout=10")


def _download(step, requirement, folder, *options):
    step.pip("download", "--no-deps", "--only-binary=:all:", "--dest", folder, *options, requirement)
    return next(folder.glob("*.whl"))


def _system_info(step, wheel, folder):
    """It raises if the library cannot be loaded, as when it was built for another C library."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return " ".join(step.python("-c", _SYSTEM_INFO, folder / "llama_cpp" / "lib" / "libllama.so"))


def _compile(step, requirement, folder):
    step.say(f"compiling {requirement} for this computer, without the libraries that structgen never loads")
    flags = ["-DLLAVA_BUILD=OFF", f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={(ROOT / 'scripts/llama_cpp.cmake').as_posix()}"]
    # pip's cache knows nothing of flags, so it would hand this build to the user's other projects.
    options = ["--verbose", "--no-cache-dir", "--no-deps", "--no-binary=llama-cpp-python"]
    step.pip("wheel", *options, f"--config-settings=cmake.args={';'.join(flags)}", "--wheel-dir", folder, requirement)
    return next(folder.glob("*.whl"))

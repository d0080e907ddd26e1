"""Loads llama.cpp on first use, and sends its log to the `structgen.llama` logger."""

from __future__ import annotations

import ctypes
import functools
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from structgen._internal.extras import require_llama_cpp
from structgen.errors import ModelError

logger = logging.getLogger("structgen.llama")
logger.addHandler(logging.NullHandler())

_LEVELS = {1: logging.DEBUG, 2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}


class _Log(threading.local):
    """Joins llama.cpp's fragments into lines, and keeps the first error since `reason` was last cleared."""

    level = logging.DEBUG
    line = ""
    reason = ""

    def write(self, level: int, text: bytes, _: object) -> None:
        self.level = _LEVELS.get(level, self.level)
        *lines, self.line = (self.line + text.decode(errors="replace")).split("\n")
        for line in filter(None, lines):
            logger.log(self.level, "%s", line)
            if self.level == logging.ERROR and not self.reason:
                self.reason = line


_log = _Log()
_callbacks: list[object] = []  # llama.cpp holds a bare pointer to the log callback


@functools.cache
def api() -> Any:
    """llama-cpp-python's low-level module."""
    try:
        import llama_cpp
    except (ImportError, OSError, RuntimeError) as error:
        require_llama_cpp()
        raise ModelError(f"llama-cpp-python cannot be loaded: {error}") from error
    return llama_cpp.llama_cpp


@functools.cache
def _start() -> None:
    """The log is one for the whole process, so it is taken over only once structgen loads a model of its own."""
    _callbacks.append(callback := api().llama_log_callback(_log.write))
    api().llama_log_set(callback, ctypes.c_void_p())
    api().llama_backend_init()


@functools.cache
def bare_api() -> ctypes.PyDLL:
    """The same library without argument conversion or release of the GIL, at half the cost for each short call."""
    return ctypes.PyDLL(api()._lib._name)


class _GgufParams(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("ctx", ctypes.c_void_p))


def tensor_names(path: Path) -> list[str]:
    """Those of one GGUF file. llama-cpp-python binds none of ggml's reader, and the gguf package's takes seconds."""
    ggml = ctypes.CDLL(api()._lib._name)
    ggml.gguf_init_from_file.restype = ctypes.c_void_p
    ggml.gguf_get_n_tensors.restype = ctypes.c_int64
    ggml.gguf_get_tensor_name.restype = ctypes.c_char_p
    name, params = os.fsencode(path), _GgufParams(no_alloc=True)
    header = ctypes.c_void_p(construct(f"cannot read {path}", lambda: ggml.gguf_init_from_file(name, params)))
    try:
        indices = map(ctypes.c_int64, range(ggml.gguf_get_n_tensors(header)))
        return [ggml.gguf_get_tensor_name(header, index).decode(errors="replace") for index in indices]
    finally:
        ggml.gguf_free(header)


def take_reason() -> str:
    """The first error that llama.cpp has logged on this thread since the last call."""
    reason, _log.reason = _log.reason, ""
    function, _, rest = reason.partition(": ")
    return (rest if rest and function.isidentifier() else reason) or "llama.cpp gave no reason"


def construct(failure: str, function: Callable[[], Any]) -> Any:
    """Calls one of llama.cpp's constructors, and turns a null result into an error with llama.cpp's reason."""

    def call() -> Any:
        _start()
        take_reason()
        if not (pointer := function()):
            raise ModelError(f"{failure}: {take_reason()}")
        return pointer

    if threading.current_thread() is not threading.main_thread():
        return call()
    # On the main thread, Ctrl-C would land in the log callback, where ctypes swallows it.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()

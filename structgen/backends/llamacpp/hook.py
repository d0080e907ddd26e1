"""Speeds up two steps of llama.cpp's graph on a CPU: attention, and the output layer where few tokens are allowed.

Only the rounding differs from llama.cpp's own, but a quantised model magnifies that to about 0.1 in a logit. So
near-ties and seeded outputs can differ. A node of the graph that is not exactly as expected is left alone, so no
architectures are listed.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
from importlib.metadata import version
from typing import Any

from structgen.backends.llamacpp._hook import CALLBACK, TENSOR_BYTES, Hook
from structgen.backends.llamacpp.library import api

_OPS = (b"ADD", b"MUL", b"MUL_MAT", b"SCALE", b"UNARY", b"FLASH_ATTN_EXT", b"CUSTOM")
# The hook writes to ggml's tensors, so before this changes, compare `native/` with the new release's source.
_RELEASE, _COMMIT = "0.3.38", b"f5e6915"
_OBJECT_BYTES = 32  # ggml's header before each tensor


def attach_hook(params: Any, threads: int) -> Hook | None:
    """Puts a new hook into a context's parameters, if this llama.cpp is the one that it knows and has only the CPU."""
    if (found := _look_up()) is None:
        return None
    hook = Hook(*found, threads)
    params.cb_eval, params.cb_eval_user_data = type(params.cb_eval)(CALLBACK), hook.address
    return hook


@functools.cache
def _look_up() -> tuple[list[int], int] | None:
    ggml = ctypes.CDLL(api()._lib._name)
    try:
        overhead, devices, op_name = ggml.ggml_tensor_overhead, ggml.ggml_backend_dev_count, ggml.ggml_op_name
        commit = ggml.ggml_commit
        traits = ctypes.cast(ggml.ggml_get_type_traits_cpu, ctypes.c_void_p).value
    except AttributeError:  # On Windows, or where the CPU's backend is a plug-in, llama.cpp's library lacks them.
        return None
    overhead.restype = devices.restype = ctypes.c_size_t
    op_name.restype = commit.restype = ctypes.c_char_p
    # That variable puts any other llama.cpp behind the package. The package's own may not know its commit.
    is_known = version("llama-cpp-python") == _RELEASE
    is_known &= "LLAMA_CPP_LIB_PATH" not in os.environ or commit().startswith(_COMMIT)
    if not is_known or overhead() != TENSOR_BYTES + _OBJECT_BYTES or not traits or devices() != 1:
        return None
    return [next(op for op in itertools.count() if op_name(op) == name) for name in _OPS], traits

"""The check that a GGUF file is whole, which reads its header before llama.cpp does."""

import struct
import tempfile
import warnings
from pathlib import Path

import gguf
import numpy as np

from structgen.backends.llamacpp.hub import gguf_files

FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name, "model.gguf")


def written(alignment=None, tensors=()):
    writer = gguf.GGUFWriter(PATH, "llama")
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_token_list(["a", "", "bc"])
    writer.add_token_scores([0.0, 1.0, 2.0])
    writer.add_bool("flag", True)
    writer.add_uint64("count", 7)
    for index, (values, kind) in enumerate(tensors):
        writer.add_tensor(f"tensor.{index}", gguf.quantize(values.astype(np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return PATH.read_bytes()


Kind = gguf.GGMLQuantizationType
SEEDS = [
    written(),
    written(tensors=[(np.ones(3), Kind.F32), (np.ones((2, 32)), Kind.Q8_0)]),
    written(8, [(np.ones((2, 1, 2)), Kind.F16)]),
    b"GGUF" + struct.pack("<IQQ", 2, 0, 0),
    b"version https://git-lfs.github.com/spec/v1",
]
WORDS = ["GGUF", "general.alignment"]


def fault(data):
    PATH.write_bytes(data)
    return gguf_files.fault(PATH)


def check(data):
    if fault(data) is not None:
        return
    assert fault(data + b"\0") is None
    try:
        with warnings.catch_warnings(action="ignore"):
            reader = gguf.GGUFReader(PATH)
    except (ValueError, KeyError, TypeError, IndexError, OverflowError):  # It also judges names and types.
        return
    # By the gguf package's own reading, the file must be whole up to its last byte of use, and no sooner.
    ends = [int(tensor.data_offset) + int(tensor.n_bytes) for tensor in reader.tensors]
    last = max(reader.fields.values(), key=lambda field: field.offset)
    end = max(ends, default=last.offset + sum(int(part.nbytes) for part in last.parts))
    del reader, last
    assert end <= len(data)
    assert fault(data[:end]) is None
    assert fault(data[: end - 1]) is not None

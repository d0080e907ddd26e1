"""A model as transformers saves it: JSON files, and tensors in one or more safetensors files."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from structgen.backends.llamacpp.hub.repository import Fetch
from structgen.errors import ModelError

Document = TypeVar("Document", bound=BaseModel)

# NumPy has no bfloat16, so those words are read as integers.
_STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Tensor:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def rows(self, start: int, stop: int) -> NDArray[np.float32]:
        """A slice along the first axis. It is read, not mapped: mapped pages would count as the process's memory."""
        storage, width = np.dtype(_STORAGE[self.dtype]), prod(self.shape[1:])
        count = (min(stop, self.shape[0]) - start) * width
        stored = np.fromfile(self.path, storage, count, offset=self.offset + start * width * storage.itemsize)
        values = (stored.astype(np.uint32) << 16).view(np.float32) if self.dtype == "BF16" else stored
        return values.astype(np.float32, copy=False).reshape(-1, *self.shape[1:])

    def split(self, count: int) -> list[Tensor]:
        """Equal parts along the first axis."""
        shape = (self.shape[0] // count, *self.shape[1:])
        size = prod(shape) * np.dtype(_STORAGE[self.dtype]).itemsize
        return [replace(self, offset=self.offset + index * size, shape=shape) for index in range(count)]

    def equals(self, other: Tensor) -> bool:
        return self.shape == other.shape and all(
            np.array_equal(self.rows(start, start + _ROWS_AT_ONCE), other.rows(start, start + _ROWS_AT_ONCE))
            for start in range(0, self.shape[0] if self.shape else 0, _ROWS_AT_ONCE)
        )


class _Index(BaseModel):
    weight_map: dict[str, str]


@dataclass(frozen=True)
class Checkpoint:
    fetch: Fetch
    label: str

    def error(self, reason: str) -> ModelError:
        return ModelError(f"{self.label}: {reason}")

    def unsupported(self, what: str) -> ModelError:
        return self.error(f"{what} cannot be converted. Use a GGUF build of this model, as owner/name:Q4_K_M.")

    def require(self, name: str) -> Path:
        if path := self.fetch(name):
            return path
        raise self.error(f"{name} is missing.")

    def read(self, name: str, form: type[Document]) -> Document:
        try:
            return form.model_validate_json(self.require(name).read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            first = error.errors()[0]
            place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
            raise self.error(f"{name}{place}: {first['msg']}.") from None

    def tensors(self) -> dict[str, Tensor]:
        if single := self.fetch("model.safetensors"):
            return self._tensors_in(single)
        if not self.fetch("model.safetensors.index.json"):
            raise self.error("model.safetensors is missing. Weights in other formats cannot be converted.")
        tensors: dict[str, Tensor] = {}
        for shard in sorted(set(self.read("model.safetensors.index.json", _Index).weight_map.values())):
            if Path(shard).name != shard:
                raise self.error(f"model.safetensors.index.json names {shard}, which is not beside it.")
            tensors |= self._tensors_in(self.require(shard))
        return tensors

    def _tensors_in(self, path: Path) -> dict[str, Tensor]:
        # The library checks the header against the file, but gives neither offsets nor bfloat16 values.
        try:
            safe_open(path, framework="numpy")
        except SafetensorError as error:
            advice = f"Delete {path.resolve()} and download it again."  # In the hub's cache, `path` is only a link.
            raise self.error(f"{path.name} is truncated or corrupt ({error}). {advice}") from None
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header: dict[str, Any] = json.loads(file.read(length))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] not in _STORAGE:
                raise self.unsupported(f"{name}, stored as {entry['dtype']},")
        return {
            name: Tensor(path, 8 + length + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))
            for name, entry in header.items()
        }

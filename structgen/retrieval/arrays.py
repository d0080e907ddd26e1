"""Arrays that are stored as text, without pickle, and the numbers that stand for features."""

from __future__ import annotations

import base64
import io
import zlib
from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

Ids: TypeAlias = NDArray[np.uint32]
Floats: TypeAlias = NDArray[np.floating[Any]]


def _spelled(array: NDArray[Any]) -> str:
    np.save(data := io.BytesIO(), array, allow_pickle=False)
    return base64.b64encode(data.getbuffer()).decode()


def _parsed(text: str) -> Any:
    return np.lib.format.read_array(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


_AS_TEXT = core_schema.no_info_after_validator_function(
    _parsed, core_schema.str_schema(), serialization=core_schema.plain_serializer_function_ser_schema(_spelled)
)
Stored: TypeAlias = Annotated[NDArray[Any], GetPydanticSchema(lambda *_: _AS_TEXT)]


def ids_of(names: Iterable[str]) -> Ids:
    """The same in every process, unlike `hash`."""
    return np.array([zlib.crc32(name.encode(errors="replace")) for name in names], dtype=np.uint32)


def positions(known: Ids, ids: Ids) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Where each of `ids` stands in `known`, which is sorted and not empty, and whether it does at all."""
    at = np.minimum(np.searchsorted(known, ids), len(known) - 1)
    return at, known[at] == ids

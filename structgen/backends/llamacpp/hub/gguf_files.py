"""GGUF files: which of several is meant, and whether it is all there."""

from __future__ import annotations

import mmap
import re
import struct
from collections.abc import Iterable
from math import prod
from pathlib import Path, PurePosixPath

from structgen.errors import ModelError

# Tried in order when several files are on offer and none was named.
_PREFERRED = ("Q4_K_M", "Q8_0")
_SPLIT = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf", re.DOTALL)
# Draft heads go by llama.cpp's rule. It minds letter case, because a whole model may have MTP in its name.
_COMPANION = re.compile(r"(?i:(^|[-_.])mmproj|imatrix\.gguf$)|mtp-|eagle3-|dflash-|dspark-")


def parts(name: str) -> list[str]:
    """The names of all parts of the file that `name` is, or is a part of. llama.cpp opens the first."""
    if (split := _SPLIT.fullmatch(name)) and int(split[3]):
        return [f"{split[1]}-{number:05}-of-{split[3]}.gguf" for number in range(1, int(split[3]) + 1)]
    return [name]


def models_among(names: Iterable[str]) -> list[str]:
    """One name for each model. Vision projectors, importance matrices and draft heads are GGUF files, but not models.

    Of a model that is there both whole and in parts, the whole file is taken.
    """
    files = (name for name in names if name.lower().endswith(".gguf"))
    firsts = {parts(name)[0] for name in files if not _COMPANION.search(PurePosixPath(name).name)}
    wholes = {PurePosixPath(name).name for name in firsts}
    splits = {name: _SPLIT.fullmatch(PurePosixPath(name).name) for name in firsts}
    return sorted(name for name, split in splits.items() if not (split and f"{split[1]}.gguf" in wholes))


def choose(names: list[str], tag: str | None, *, place: str) -> str:
    """The one of `names` with the quantisation `tag`, or without a tag the usual choice."""
    if tag is None and len(names) == 1:
        return names[0]
    for wanted in [tag] if tag else _PREFERRED:
        # An underscore is no boundary after the tag, or Q6_K would select Q6_K_L.
        word = re.compile(rf"(?<![a-z0-9]){re.escape(wanted)}(?!\w)", re.IGNORECASE)
        if found := [name for name in names if word.search(name)]:
            if len(found) == 1:
                return found[0]
            raise ModelError(f"{place} has several {wanted} files. Name one of: {', '.join(found)}")
    problem = f"no {tag} file" if tag else "several GGUF files"
    raise ModelError(f"{place} has {problem}. Name one of: {', '.join(names)}")


def usual_names(repository_name: str, tag: str | None) -> list[str]:
    """What publishers call such a file, for when a repository cannot be listed."""
    stem = re.sub(r"[-_.]gguf$", "", repository_name, flags=re.IGNORECASE)
    tag = (tag or _PREFERRED[0]).upper()
    spellings = f"{stem}-{tag}", f"{stem}.{tag}", f"{stem}-{tag}".lower(), f"{stem.lower()}.{tag}"
    return [f"{spelling}.gguf" for spelling in dict.fromkeys(spellings)]


def checked(path: Path) -> Path:
    """The file to give llama.cpp for `path`, once every part of it is found to be whole."""
    paths = [path.with_name(name) for name in parts(path.name)]
    for part in paths:
        if not part.is_file():
            raise ModelError(f"{part} is missing" + (f": the model has {len(paths)} parts." if paths[1:] else "."))
        if reason := fault(part):
            raise ModelError(f"{part} {reason}.")
    return paths[0]


def is_whole(path: Path) -> bool:
    try:
        checked(path)
    except ModelError:
        return False
    return True


def fault(path: Path) -> str | None:
    """What is wrong with one file, as the end of a sentence about it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(40)
        if not start.startswith(b"GGUF"):
            return f"is not a GGUF file{_what_else(path, start)}"
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                needed = _GgufHeader(data).file_size()
            except (struct.error, OverflowError):
                return "is truncated: it ends inside its header. Download it again"
            except ValueError as error:
                return f"cannot be read: {error}"
    return f"is truncated: it has {size:,} of {needed:,} bytes. Download it again" if size < needed else None


def header_size(path: Path) -> int:
    """How many bytes come before the tensors' values. Raises `ValueError` if that cannot be told."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            (header := _GgufHeader(data)).file_size()
        except (struct.error, OverflowError) as error:
            raise ValueError("the file ends inside its header") from error
        return header.offset


def _what_else(path: Path, start: bytes) -> str:
    if not start:
        return ": it is empty"
    if start.startswith(b"version https://git-lfs"):
        return ": it is a Git LFS pointer. Run `git lfs pull`"
    if start.lstrip().startswith(b"<"):
        return ": it is a web page, saved in place of the model"
    return ". To convert these weights, name their folder" if path.suffix in {".safetensors", ".json"} else ""


class _GgufHeader:
    """Skips through a header. `gguf.GGUFReader` makes an array for each token, which takes seconds at every start."""

    _SCALAR_SIZES = (1, 1, 2, 2, 4, 4, 4, 1, None, None, 8, 8, 8)
    _UINT32, _STRING, _ARRAY = 4, 8, 9
    _ALIGNMENT = struct.pack("<Q17s", 17, b"general.alignment")  # That key, after its length.

    def __init__(self, data: mmap.mmap) -> None:
        self.data = data
        self.offset = 4

    def file_size(self) -> int:
        """How long the file must be to hold its tensors."""
        from gguf.constants import GGML_QUANT_SIZES

        version, tensor_count, key_count = self._read("<IQQ")
        if version not in (2, 3):
            raise ValueError(f"GGUF version {version} is not supported")
        alignment = 32
        for _ in range(key_count):
            is_alignment = self.data[self.offset : self.offset + len(self._ALIGNMENT)] == self._ALIGNMENT
            self._skip(self._STRING, 1)
            (kind,) = self._read("<I")
            if is_alignment and kind == self._UINT32:
                alignment = self._read("<I")[0] or alignment
            else:
                self._skip(*(self._read("<IQ") if kind == self._ARRAY else (kind, 1)))
        sizes = {int(kind): size for kind, size in GGML_QUANT_SIZES.items()}
        end = 0
        for _ in range(tensor_count):
            self._skip(self._STRING, 1)
            if (rank := self._read("<I")[0]) > 4:
                raise ValueError("its header is corrupt")
            *shape, kind, start = self._read(f"<{rank}QIQ")
            # A type newer than the gguf package is llama.cpp's to judge.
            values, size = sizes.get(kind, (1, 0))
            end = max(end, start + prod(shape) // values * size)
        return self.offset + (-self.offset % alignment + end if tensor_count else 0)

    def _read(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from(layout, self.data, self.offset)
        self.offset += struct.calcsize(layout)
        return values

    def _skip(self, kind: int, count: int) -> None:
        if kind == self._STRING:
            data, offset, read_length = self.data, self.offset, struct.Struct("<Q").unpack_from
            for _ in range(count):
                offset += 8 + read_length(data, offset)[0]
            self.offset = offset
        elif kind < len(self._SCALAR_SIZES) and (size := self._SCALAR_SIZES[kind]):
            self.offset += size * count
        else:
            raise ValueError("its header is corrupt")

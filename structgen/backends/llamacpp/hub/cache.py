"""Where converted models and the records of downloads live in the cache folder."""

from __future__ import annotations

import filecmp
import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from structgen._internal import files
from structgen._internal.cache_folder import root
from structgen.backends.llamacpp.hub.gguf_files import is_whole
from structgen.backends.llamacpp.hub.repository import TOOL_TEMPLATE

# Part of every converted file's path. Raise it when a file converted before may be wrong, and all are converted again.
# `Conversion` must then learn of this version's files too.
_CONVERTER_VERSION = 2
# Part of the path of each record of a download, which holds a file's path and nothing else.
_RECORD_VERSION = 1


@dataclass(frozen=True)
class Conversion:
    """Where a converted model goes, and where version 1 put it. That file is never touched: stored work may need it."""

    target: Path
    _first: Path

    @cached_property
    def earlier(self) -> Path | None:
        return self._first if is_whole(self._first) else None


def conversion_named(name: str, first_name: str | None = None) -> Conversion:
    return Conversion(
        root() / f"converted-v{_CONVERTER_VERSION}" / name, root() / "converted-v1" / (first_name or name)
    )


def hub_conversion(label: str) -> Conversion:
    return conversion_named(f"{_file_name(label)}-Q8_0.gguf")


def folder_conversion(folder: Path) -> Conversion:
    """The name changes whenever the folder's weights, tokenizer or configuration do."""
    folder = folder.resolve()

    def name(inputs: list[Path]) -> str:
        state = [(path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in inputs if path.is_file()]
        return f"{_file_name(folder.name)}-{_digest(str(folder))}-{_digest(state)}-Q8_0.gguf"

    inputs = sorted(path for path in folder.iterdir() if path.suffix in {".json", ".jinja", ".safetensors"})
    return conversion_named(name([*inputs, folder / TOOL_TEMPLATE]), name(inputs))


def drop_outdated_conversions(current: Path) -> None:
    """Delete what was converted from the same folder before its files changed."""
    for path in current.parent.glob(f"{current.name.rsplit('-', 2)[0]}-*-Q8_0.gguf"):
        if path != current:
            with suppress(OSError):  # Windows keeps a file that another process has open.
                path.unlink()


def share_if_same(earlier: Path, target: Path) -> None:
    """Make two files with the same bytes one, where the file system allows it."""
    link = target.with_name(f"{target.name}.link")
    if filecmp.cmp(earlier, target, shallow=False):
        with suppress(OSError):
            link.hardlink_to(earlier)
            link.replace(target)


def record_download(label: str, path: Path) -> None:
    """Note which file in the hub client's cache a name stands for, since finding that out needs the network."""
    record = _record(label)
    record.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(record) as file:
        file.write(os.fsencode(path.absolute()))


def recall_download(label: str) -> Path | None:
    record = _record(label)
    path = os.fsdecode(record.read_bytes()) if record.is_file() else ""
    return Path(path) if os.path.isfile(path) else None  # Unlike `Path`'s, this test takes any damaged name.


def _record(label: str) -> Path:
    return root() / f"downloads-v{_RECORD_VERSION}" / f"{_file_name(label)}.path"


def _file_name(label: str) -> str:
    # The hub forbids `--` in names, and `+` occurs in none, so different repositories never share a file.
    return re.sub(r"[^\w.@-]", "+", label.replace("/", "--"))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:10]

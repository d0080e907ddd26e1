"""Downloads from the Hugging Face hub. A long one first says what it fetches, its size and where it goes."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

_WEIGHTS = (".gguf", ".safetensors")


def download(repository: str, name: str, *, revision: str | None = None, afresh: bool = False) -> Path:
    """The path of a file in the hub's cache. It raises what the hub's client does."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    is_cached = isinstance(try_to_load_from_cache(repository, name, revision=revision), str)
    if name.lower().endswith(_WEIGHTS) and (afresh or not is_cached):
        with suppress(Exception):  # The download will meet the same fault, and name it.
            if size := get_hf_file_metadata(hf_hub_url(repository, name, revision=revision)).size:
                announce(f"Downloading {name} of {repository}", size, Path(constants.HF_HUB_CACHE))
    return Path(hf_hub_download(repository, name, revision=revision, force_download=afresh))


def announce(step: str, size: int, folder: Path) -> None:
    """A line on standard error, unless the hub client's progress bars are turned off."""
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled
    from rich.filesize import decimal

    if sys.stderr and not are_progress_bars_disabled():
        print(f"{step} ({decimal(size)}) to {folder}", file=sys.stderr, flush=True)

"""What a user's name for a model means: a file, a folder or a hub repository."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from structgen._internal.arguments import check_path
from structgen._internal.cache_folder import locked
from structgen._internal.extras import require_llama_cpp
from structgen._internal.files import replacing
from structgen.backends.llamacpp.hub import cache, gguf_files
from structgen.backends.llamacpp.hub.cache import Conversion
from structgen.backends.llamacpp.hub.repository import TEMPLATE, Fetch, Repository, files_in
from structgen.errors import ModelError, Place

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"
FIRST_DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"  # Runs that were begun with it are finished with it.

logger = logging.getLogger(__name__)


def pull(source: str | os.PathLike[str] | None = None) -> Path:
    """The path of a model's GGUF file, which is downloaded and converted the first time that it is asked for.

    `source` is a GGUF file, a folder, or a hub repository as `owner/name[@revision][:quantisation or file]`.
    Without one, it is the default model. A file or folder wins over a repository of the same name.

    Among several GGUF files it takes `Q4_K_M`, then `Q8_0`, and otherwise lists them in an error. Safetensors are
    converted to Q8_0, and a folder's again whenever its files change. The converter knows Llama, Granite 3, and
    Granite 4 without Mamba layers or experts. It refuses by name whatever it could get wrong, such as other rope
    scaling than `linear` and `llama3`, or a tokenizer that llama.cpp would run differently.

    A model that was fetched once opens without the network, so it never changes by itself. Files appear whole or not
    at all, and processes that want the same model share one download. When a release mends the converter, each model
    is converted once more. Keep the earlier `converted-v*` folder while you have saved states or unfinished runs.

    >>> path = structgen.pull()
    """
    require_llama_cpp()  # A download would be in vain.
    return locate(source)


def locate(source: str | os.PathLike[str] | None) -> Path:
    """What `pull` does. It needs no llama.cpp, so an install can call it while that is being compiled."""
    name = DEFAULT_MODEL if source is None else check_path("source", source)
    if not name.strip():
        raise ModelError("The model's name is empty. Give a .gguf file, a folder, or a hub repository as owner/name.")
    try:
        # Not `resolve`: the parts of a split file are found by name, and in the hub's cache the names are links.
        path = Path(os.path.expanduser(name)).absolute()
        if source is not None and path.is_dir():
            return _from_folder(path)
        if source is not None and path.is_file():
            return gguf_files.checked(path)
        if not isinstance(source, os.PathLike) and (repository := Repository.named(name)):
            return _from_hub(repository)
    except OSError as error:
        raise ModelError(Place(name), f": {error}") from error
    raise ModelError(
        Place(name), ": no such file or folder. A hub repository is written owner/name or owner/name:Q4_K_M."
    )


def earlier_file(source: str | None) -> Path | None:
    """The converted file that `source` stood for in an earlier release. Nothing is downloaded or converted."""
    name = FIRST_DEFAULT_MODEL if source is None else source
    if source is not None and (folder := Path(os.path.expanduser(name))).is_dir():
        return cache.folder_conversion(folder).earlier
    return cache.hub_conversion(repository.label).earlier if (repository := Repository.named(name)) else None


def _from_folder(folder: Path) -> Path:
    if not ((folder / "config.json").exists() and any(folder.glob("*.safetensors"))):
        if names := gguf_files.models_among(path.name for path in folder.iterdir()):
            return gguf_files.checked(folder / gguf_files.choose(names, None, place=str(folder)))
        raise ModelError(Place(folder), " holds no model: no .gguf file, and no config.json with .safetensors weights.")
    conversion = cache.folder_conversion(folder)
    path = _converted(conversion, files_in(folder), str(folder))
    cache.drop_outdated_conversions(conversion.target)
    return path


def _from_hub(repository: Repository) -> Path:
    conversion = cache.hub_conversion(repository.label)
    for known in (conversion.target, cache.recall_download(repository.label)):
        if known and gguf_files.is_whole(known):
            return known
    if earlier := conversion.earlier:
        pinned = repository.as_converted(earlier)  # So that only the converter's fixes can change the model.
        return _converted(conversion, pinned.fetch, repository.label, pinned.check_reachable)
    listing = None if repository.file else repository.list_files()
    try:
        if first := _find_gguf(repository, listing):
            cache.record_download(repository.label, first)
            return first
        return _converted(conversion, repository.fetch, repository.label)
    except ModelError:
        if listing is None and (path := _from_snapshot(repository)):
            return path
        raise


def _from_snapshot(repository: Repository) -> Path | None:
    """The model among what has been downloaded, when the hub cannot say what else there is."""
    if repository.file or not (snapshot := repository.snapshot()):
        return None  # The client has looked there for a file that was named.
    files = (path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file())
    if names := gguf_files.models_among(files):
        place = f"The hub does not list {repository.id}, and what is downloaded of it"
        return gguf_files.checked(snapshot / gguf_files.choose(names, repository.tag, place=place))
    with suppress(ModelError, OSError):
        if not repository.tag and _has_template(snapshot):
            # Under a name of its own, since the hub may turn out to have further files.
            conversion = cache.hub_conversion(f"{repository.id}@{snapshot.name}:offline")
            return _converted(conversion, files_in(snapshot), repository.label)
    return None


def _has_template(snapshot: Path) -> bool:
    """Without a chat template, a download is more likely to be incomplete than its model to have none."""
    return (snapshot / TEMPLATE).is_file() or b'"chat_template"' in (snapshot / "tokenizer_config.json").read_bytes()


def _find_gguf(repository: Repository, listing: list[str] | None) -> Path | None:
    """The GGUF file that the repository's tag selects, or `None` if there are only weights to convert."""
    tag = repository.tag
    if repository.file:
        candidates = [repository.file]
    elif listing is None:
        if not tag and repository.fetch("config.json") and repository.fetch("tokenizer.json"):
            return None
        candidates = gguf_files.usual_names(repository.name, tag)
    elif names := gguf_files.models_among(listing):
        candidates = [gguf_files.choose(names, tag, place=repository.id)]
    elif tag:
        raise ModelError(f"{repository.id} has no GGUF files. Leave out :{tag} to convert its weights to Q8_0.")
    else:
        return None
    for name in candidates:
        if path := _download_gguf(repository, name):
            return path
    sought = candidates[0] if tag else f"config.json with tokenizer.json, and no {candidates[0]}"
    raise ModelError(
        f"{repository.id}: the hub offers no {sought}. Check the name, or give a file as {repository.id}:FILE.gguf."
    )


def _download_gguf(repository: Repository, name: str) -> Path | None:
    paths = []
    for part in gguf_files.parts(name):
        path = repository.fetch(part)
        if path is None:
            break
        if gguf_files.fault(path):  # The client's cached copy may have been damaged since it was downloaded.
            repository.fetch(part, afresh=True)
        paths.append(path)
    return gguf_files.checked(paths[0]) if paths else None


def _converted(conversion: Conversion, fetch: Fetch, label: str, check: Callable[[], None] = lambda: None) -> Path:
    """The file, made if need be and if `check` passes. Where that fails, an earlier converter's file serves."""
    if gguf_files.is_whole(target := conversion.target):
        return target
    earlier = conversion.earlier
    try:
        check()
        with locked(target):
            if not gguf_files.is_whole(target):
                from structgen.backends.llamacpp.hub.convert import convert

                target.unlink(missing_ok=True)  # If it is a link, what that leads to is not ours to replace.
                # Under a random name, each killed attempt would leave gigabytes behind.
                with replacing(target, suffix=".partial") as file:
                    convert(fetch, Path(file.name), label)
                if earlier:
                    cache.share_if_same(earlier, target)
    except (ModelError, OSError) as error:
        if not earlier:
            raise
        logger.warning("Using %s as an earlier release converted it. %s", label, error)
        return earlier
    return target

"""One repository on the Hugging Face hub. The hub's client downloads atomically, under a lock, into its own cache."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from structgen._internal.downloads import download
from structgen.errors import ModelError

# Gives the local path of one of a model's files, or `None` if the model has no such file.
Fetch: TypeAlias = Callable[[str], Path | None]

TEMPLATE, TOOL_TEMPLATE = "chat_template.jinja", "additional_chat_templates/tool_use.jinja"

_NAME = re.compile(
    r"(?:(?:https://)?(?:huggingface|hf)\.co/)?(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?(?::(.+))?", re.ASCII
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Repository:
    id: str
    revision: str | None = None
    tag: str | None = None

    @classmethod
    def named(cls, name: str) -> Repository | None:
        """The repository that `name` spells, if any. `models/missing.gguf` is a mistyped path, not a repository."""
        match = _NAME.fullmatch(name)
        if not match or (match[0] == match[1] and name.lower().endswith((".gguf", ".safetensors", ".bin"))):
            return None
        return cls(*match.groups())

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def label(self) -> str:
        return self.id + (f"@{self.revision}" if self.revision else "") + (f":{self.tag}" if self.tag else "")

    @property
    def file(self) -> str | None:
        """The tag, if it names a file and not a quantisation."""
        return self.tag if self.tag and self.tag.lower().endswith(".gguf") else None

    def list_files(self) -> list[str] | None:
        """The repository's file names, or `None`: mirrors and proxies often serve files but not listings."""
        from huggingface_hub import HfApi

        try:
            return HfApi().list_repo_files(self.id, revision=self.revision)
        except Exception as error:  # The client's HTTP library, and so its errors, differ between releases.
            logger.debug("Cannot list %s: %s", self.id, error)
            return None

    def check_reachable(self) -> None:
        """One short try. A download takes half a minute to give up."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        try:
            get_hf_file_metadata(hf_hub_url(self.id, "config.json", revision=self.revision), timeout=3)
        except Exception as error:
            raise ModelError(f"{self.id} cannot be reached: {_reason(error)}") from error

    def snapshot(self) -> Path | None:
        """The folder of the files that the hub's cache holds of this revision, whichever tool put them there."""
        commit = self.revision or "main"
        if (reference := self._folder / "refs" / commit).is_file():
            commit = reference.read_text(errors="replace").strip()
        return path if os.path.isdir(path := self._folder / "snapshots" / commit) else None

    def as_converted(self, file: Path) -> Repository:
        """At the commit whose weights were downloaded last before `file` was written, if the cache still has them."""
        weights = ((path.lstat().st_mtime, path.parent.name) for path in self._folder.glob("snapshots/*/*.safetensors"))
        commits = [] if self.revision else sorted(entry for entry in weights if entry[0] <= file.stat().st_mtime)
        return replace(self, revision=commits[-1][1]) if commits else self

    @property
    def _folder(self) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_HUB_CACHE, f"models--{self.id.replace('/', '--')}")

    def fetch(self, name: str, *, afresh: bool = False) -> Path | None:
        """Download one file, unless the client has it. `None` means that the hub answered that there is none."""
        from huggingface_hub import errors

        try:
            return download(self.id, name, revision=self.revision, afresh=afresh)
        except errors.GatedRepoError as error:
            raise ModelError(f"{self.id} is gated. Accept its terms on the hub, then set HF_TOKEN.") from error
        except errors.RepositoryNotFoundError as error:
            raise ModelError(
                f"{self.id}: no such folder here, and no such repository on the hub. If it is private, set HF_TOKEN."
            ) from error
        except errors.RevisionNotFoundError as error:
            raise ModelError(f"{self.id} has no revision {self.revision}.") from error
        except Exception as error:
            # The client wraps a bare 403 or 404, which is how mirrors say "no such file", as it wraps a lost
            # connection. Taking the second for the first would convert a model without its chat template.
            cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else None
            cause = cause or error
            if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code in (403, 404):
                return None
            raise ModelError(f"{self.id}: cannot download {name}: {_reason(cause)}") from error


def files_in(folder: Path) -> Fetch:
    return lambda name: path if (path := folder / name).is_file() else None


def _reason(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__

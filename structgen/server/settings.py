"""What the owner of a server decides."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from structgen.chat.calls import ToolFormat, as_format
from structgen.errors import OptionError
from structgen.sampling import Sampling
from structgen.sampling.settings import check_number

_FORMS = {
    "api_keys": (r"[!-~]+", "printable ASCII without spaces"),
    "allowed_hosts": (r"\*|[\w.-]+|\[[0-9A-Fa-f:.]+\]", "a name such as llm.example.org, without a port, or *"),
    "allowed_origins": (r"\*|[a-z][a-z0-9+.-]*://[^/\sA-Z]+", "such as https://example.org, without a path, or *"),
}


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """`sampling` fills in what a request leaves out. `max_queue` requests may wait, beyond the model's `n_parallel`.

    `compile_timeout` is in seconds, and so is `client_timeout`: the time to send a body, or to take a piece of a reply.
    """

    alias: str | None = None
    sampling: Sampling = Sampling()  # noqa: RUF009  # It is frozen.
    tool_format: str | ToolFormat | None = None
    api_keys: Sequence[str] = field(default=(), repr=False)
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()
    slot_save_path: Path | None = None
    max_queue: int = 64
    max_body_bytes: int = 4 * 2**20
    compile_timeout: float = 10
    client_timeout: float = 60

    def __post_init__(self) -> None:
        check_number("max_queue", self.max_queue, int, 0)
        check_number("max_body_bytes", self.max_body_bytes, int, 1)
        check_number("compile_timeout", self.compile_timeout, float, 0.01)
        check_number("client_timeout", self.client_timeout, float, 0.01)
        if self.tool_format is not None:
            as_format(self.tool_format)
        for name, (pattern, form) in _FORMS.items():
            if isinstance(values := getattr(self, name), str):
                raise OptionError(f"{name} must be a list of strings, not one string")
            if not all(isinstance(value, str) and re.fullmatch(pattern, value) for value in values):
                raise OptionError(f"each of {name} must be {form}")
        if self.slot_save_path is not None and not Path(self.slot_save_path).is_dir():
            raise OptionError(f"slots cannot be saved in {self.slot_save_path}, which is not a folder")

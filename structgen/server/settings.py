"""What the owner of a server decides."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from structgen._internal.arguments import check_number, check_path, check_type, shown
from structgen.chat.calls import ToolFormat, as_format
from structgen.errors import Option, OptionError
from structgen.extraction import Learned
from structgen.sampling import Sampling

_FORMS = {
    "api_keys": (r"[!-~]+", "printable ASCII without spaces"),
    "allowed_hosts": (r"\*|[\w.-]+|\[[0-9A-Fa-f:.]+\]", "a name such as llm.example.org, without a port, or *"),
    "allowed_origins": (r"\*|[a-z][a-z0-9+.-]*://[^/\sA-Z]+", "such as https://example.org, without a path, or *"),
}


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """What the owner of a server decides. Each field is also a flag of `structgen serve`.

    | Field | Meaning |
    |---|---|
    | `alias` | the model's name in replies, by default that of its file |
    | `sampling` | the values for a request that gives none. The model's file fills in the rest |
    | `tool_format` | replaces the chat template's own way to write calls |
    | `max_tools` | how many tools the model is shown, unless a request says |
    | `slot_save_path` | a folder in which clients may save slots. Use it for nothing else |
    | `extractors` | what `Model.learn` gave, by the names that requests to `/v1/extract` use |
    | `api_keys` | a request must send one, as `Authorization: Bearer KEY` or `X-Api-Key: KEY` |
    | `allowed_hosts` | the names that the server answers to, besides its address and localhost, or `"*"` |
    | `allowed_origins` | the sites whose pages may call it, or `"*"`. They get CORS headers |
    | `max_queue` | how many requests may wait, beyond the model's `n_parallel` |
    | `max_body_bytes` | the size of a request, with any file in it |
    | `compile_timeout` | the seconds that a constraint may take to compile |
    | `client_timeout` | the seconds that a client may take to send a body, or to read on in a reply |

    >>> settings = ServerSettings(alias="small", api_keys=["secret"])
    """

    alias: str | None = None
    sampling: Sampling = Sampling()  # noqa: RUF009  # It is frozen.
    tool_format: str | ToolFormat | None = None
    max_tools: int | None = None
    slot_save_path: str | os.PathLike[str] | None = None
    extractors: Mapping[str, Learned] = field(default_factory=dict, hash=False)
    api_keys: Sequence[str] = field(default=(), repr=False)
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()
    max_queue: int = 64
    max_body_bytes: int = 4 * 2**20
    compile_timeout: float = 10
    client_timeout: float = 60

    def __post_init__(self) -> None:
        check_type("sampling", self.sampling, Sampling)
        check_number("max_queue", self.max_queue, int, 0)
        check_number("max_body_bytes", self.max_body_bytes, int, 1)
        check_number("compile_timeout", self.compile_timeout, float, 0.01)
        check_number("client_timeout", self.client_timeout, float, 0.01)
        if self.alias is not None:
            check_type("alias", self.alias, str)
        if self.tool_format is not None:
            as_format(self.tool_format)
        if self.max_tools is not None:
            check_number("max_tools", self.max_tools, int, 1)
        if self.slot_save_path is not None and not os.path.isdir(check_path("slot_save_path", self.slot_save_path)):
            raise OptionError(
                f"slots cannot be saved in {self.slot_save_path}, which is not a folder", option="slot_save_path"
            )
        object.__setattr__(self, "extractors", _checked_extractors(self.extractors))
        for name in _FORMS:
            object.__setattr__(self, name, _checked_list(name, getattr(self, name)))


def _checked_extractors(extractors: object) -> dict[str, Learned]:
    if not isinstance(extractors, Mapping):
        raise OptionError(Option("extractors"), f" must be a dict, not {type(extractors).__name__}")
    for name, learned in extractors.items():
        if not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
            raise OptionError(Option("extractors"), f" takes names of letters, digits and ._-, not {shown(name)}")
        if not isinstance(learned, Learned):
            kind = type(learned).__name__
            raise OptionError(Option("extractors"), f" takes what Model.learn or Learned.load gives, not {kind}")
    return dict(extractors)


def _checked_list(name: str, values: object) -> tuple[str, ...]:
    """A copy, since checking would use up an iterator and leave the server without its keys."""
    pattern, form = _FORMS[name]
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise OptionError(Option(name), f" must be a list of strings, not {type(values).__name__}")
    copied = tuple(values)
    for value in copied:
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            given = "" if name == "api_keys" else f", not {shown(value)}"
            raise OptionError("each of ", Option(name), f" must be {form}{given}", option=name)
    return copied

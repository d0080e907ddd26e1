"""The option `tool_choice`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from structgen._internal.arguments import shown
from structgen.errors import Option, OptionError
from structgen.tools import Tool

_MOST_NAMED = 8


@dataclass(frozen=True)
class ToolChoice:
    """A turn may call the tools in `names`. It must if that `is_required`, and only once if the choice `is_single`."""

    names: tuple[str, ...] = ()
    is_required: bool = False
    is_single: bool = False

    @staticmethod
    def of(value: object, tools: Sequence[Tool], *, parallel: bool = True) -> ToolChoice:
        """From "auto", "none", "required", a tool's name, or a dict of either of OpenAI's APIs."""
        names = tuple(tool.name for tool in tools)
        if value == "required" and not names:
            raise OptionError(Option("tool_choice"), ' is "required", but there are no tools')
        if value in ("auto", "none", "required"):
            return ToolChoice(() if value == "none" else names, value == "required", not parallel)
        if isinstance(value, Mapping) and value.get("type") == "allowed_tools":
            match value.get("allowed_tools", value):
                case {"mode": "auto" | "required" as mode, "tools": [_, *_] as allowed}:
                    chosen = {_named(item, names) for item in allowed}
                    return ToolChoice(tuple(name for name in names if name in chosen), mode == "required", not parallel)
            raise OptionError(
                'allowed_tools in tool_choice needs a list of tools, and the mode "auto" or "required"',
                option="tool_choice",
            )
        return ToolChoice((_named(value, names),), is_required=True, is_single=True)


def _named(value: Any, names: tuple[str, ...]) -> str:
    match value:
        case str(name) | {"function": {"name": str(name)}} | {"type": "function", "name": str(name)}:
            if name in names:
                return name
            known = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED) or "there are none"
            raise OptionError(Option("tool_choice"), f" names {shown(name)}, which is not among the tools: {known}")
    raise OptionError(
        Option("tool_choice"), f' must be "auto", "none", "required" or the name of a tool, not {shown(value)}'
    )

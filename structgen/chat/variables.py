"""The variables that a request may give a chat template."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from structgen._internal.arguments import shown
from structgen.errors import Option, OptionError

# The prompt's own parts, and the functions that templates call.
_RESERVED = frozenset(
    {"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"}
    | {"raise_exception", "strftime_now", "range", "dict", "namespace", "cycler", "joiner", "lipsum"}
)


def checked_variables(given: object) -> dict[str, Any]:
    """A copy that is plain JSON, since a marker in any other object could not be kept from becoming a token."""
    option = Option("chat_template_kwargs")
    if not isinstance(given, Mapping):
        raise OptionError(option, f" must map names to values, not be {shown(given)}")
    try:
        variables: dict[str, Any] = json.loads(json.dumps(dict(given), ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise OptionError(option, f" must hold only JSON values: {error}") from None
    if taken := variables.keys() & _RESERVED:
        raise OptionError(option, f" cannot set {min(taken)}, which structgen gives the template itself")
    if not isinstance(think := variables.get("enable_thinking"), bool | None):
        raise OptionError(option, f" must have a boolean as enable_thinking, not {shown(think)}")
    return variables

"""OpenAI-style messages, checked and brought into one shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from structgen._internal.arguments import shown
from structgen.errors import Place, PromptError

Message: TypeAlias = dict[str, Any]
Prompt: TypeAlias = str | Sequence[Mapping[str, Any]]

# Templates splice the role into control tokens, so it comes from a closed list.
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
# Clients and templates have three names for an assistant's reasoning. Ours is the first.
THOUGHT_KEYS = ("reasoning_content", "reasoning", "thinking")


def as_messages(prompt: Prompt) -> list[Message]:
    """Copies of the messages, each with a known role and a string as its content. A string is one user turn."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": checked_text(prompt, "the prompt")}]
    if not isinstance(prompt, Sequence) or isinstance(prompt, bytes):
        raise PromptError(f"a prompt is a string or a list of messages, not {type(prompt).__name__}")
    if not prompt:
        raise PromptError("the list of messages is empty")
    return [_message(message, f"messages[{index}]") for index, message in enumerate(prompt)]


def with_instructions(messages: list[Message], instructions: str) -> list[Message]:
    """Adds to the system message, where requests that differ only in the user's turn can share it."""
    first, *rest = messages
    if first["role"] == "system":
        return [first | {"content": f"{first['content']}\n\n{instructions}"}, *rest]
    return [{"role": "system", "content": instructions}, *messages]


def with_last_user_turn(messages: list[Message], content: str) -> list[Message]:
    for index in reversed(range(len(messages))):
        if messages[index]["role"] == "user":
            return [*messages[:index], messages[index] | {"content": content}, *messages[index + 1 :]]
    return [*messages, {"role": "user", "content": content}]


def checked_text(text: str, place: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise PromptError(
            Place(place),
            f" holds the lone surrogate U+{ord(text[error.start]):04X} at character {error.start}. "
            "It was probably decoded with the wrong encoding.",
        ) from None
    return text


def _message(message: object, place: str) -> Message:
    if not isinstance(message, Mapping):
        raise PromptError(Place(place), f" must be a dict with a role and a content, not {type(message).__name__}")
    role, content = message.get("role"), message.get("content")
    if not isinstance(role, str) or role not in _ROLES:
        raise PromptError(Place(place), f" has the role {shown(role)}, which is not one of {', '.join(_ROLES)}")
    if content is None and role != "assistant":
        raise PromptError(Place(place), " has no content")
    if not content and isinstance(refusal := message.get("refusal"), str):
        content = refusal
    if message.get("function_call"):
        raise PromptError(Place(place), ".function_call is OpenAI's old form of a call. Give it in tool_calls.")
    if message.get("audio"):
        raise PromptError(Place(place), ".audio cannot be shown to a model that reads only text")
    checked = {key: value for key, value in message.items() if key not in THOUGHT_KEYS}
    checked |= {"role": _ROLES[role], "content": checked_text(_content(content, place), place)}
    for key in reversed(THOUGHT_KEYS):
        if (thought := message.get(key)) and isinstance(thought, str):
            checked["reasoning_content"] = checked_text(thought, f"{place}.{key}")
    return checked


def _content(content: object, place: str) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list | tuple):
        raise PromptError(
            Place(place), f" must have a string or a list of parts as its content, not {type(content).__name__}"
        )
    return "\n".join(_part(part, index, place) for index, part in enumerate(content))


def _part(part: object, index: int, place: str) -> str:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
    raise PromptError(Place(place), f'.content[{index}] is not a text part, such as {{"type": "text", "text": "Hi"}}')

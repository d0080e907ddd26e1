"""Strings and bytes, and the formats that only Pydantic knows."""

from __future__ import annotations

import re
import zoneinfo
from collections.abc import Callable, Mapping
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from structgen.constraints.schema.formats import IPV4, IPV6
from structgen.constraints.schema.python_types import network, numbers
from structgen.constraints.schema.python_types.constraints import Core, each_pattern
from structgen.constraints.schema.python_types.patterns import TYPE_KEYWORD, Schema, either, string

_ASCII = r"[\x00-\x7f]*"
_STRIPPED = r"(?:\S(?:[\s\S]*\S)?)?"
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
# An escape, a class, or a count with spaces. The first two are matched so that nothing inside them is taken for more.
_RUST_PIECE = re.compile(r"\\b\{(?:start|end)\}|\\.|\[\^?\]?(?:\\.|[^\\\]])*\]|\{[0-9, ]+\}", re.DOTALL)
_WORD_EDGES = {r"\<": r"\b(?=\w)", r"\b{start}": r"\b(?=\w)", r"\>": r"\b(?<=\w)", r"\b{end}": r"\b(?<=\w)"}


def text(core: Core, config: Mapping[str, Any]) -> Schema:
    def setting(name: str) -> Any:
        return core.get(name, config.get(f"str_{name}"))

    is_rust = core.get("regex_engine", config.get("regex_engine")) != "python-re"
    patterns = [_for_schema(pattern, is_rust) for pattern in each_pattern(core.get("pattern"))]
    # Pydantic strips a string before it checks it.
    further = [_STRIPPED] if setting("strip_whitespace") and (setting("min_length") or patterns) else []
    further += [_ASCII] if core.get("ascii_only") else []
    schema = {
        "minLength": setting("min_length"),
        "maxLength": setting("max_length"),
        "pattern": patterns[0] if patterns else None,
        "allOf": [{"pattern": pattern} for pattern in [*patterns[1:], *map("^(?:{})$".format, further)]] or None,
    }
    return {"type": "string", **{keyword: value for keyword, value in schema.items() if value is not None}}


def _for_schema(pattern: str | re.Pattern[str], is_rust: bool) -> str:
    """Pydantic gives a string to Rust's engine, which has a few forms that a schema would read as plain characters."""
    if isinstance(pattern, str):
        return _RUST_PIECE.sub(_from_rust, pattern) if is_rust else pattern
    flags = "".join(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
    return f"(?{flags}){pattern.pattern}" if flags else pattern.pattern


def _from_rust(piece: re.Match[str]) -> str:
    return piece[0].replace(" ", "") if piece[0].startswith("{") else _WORD_EDGES.get(piece[0], piece[0])


def binary(core: Core, config: Mapping[str, Any]) -> Schema:
    """Lengths count bytes, not characters."""
    least, most = core.get("min_length") or 0, core.get("max_length")
    match config.get("val_json_bytes"):
        case "hex":
            return string("(?:[0-9A-Fa-f]{2})" + _count(least, most))
        case "base64":
            return string(either(_base64(last_two, least, most) for last_two in ("-_", "+/")))
    if most is None:
        return {"type": "string", "minLength": least}
    return string(_ASCII[:-1] + _count(least, most))


def _count(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"


def _base64(last_two: str, least: int = 0, most: int | None = None, *, only_ascii: bool = False) -> str | None:
    """Padded Base64 of so many bytes, with no stray bits at its end."""

    def digit(zero_bits: int) -> str:
        alphabet = ascii_uppercase + ascii_lowercase + digits + last_two
        return f"[{re.escape(''.join(char for value, char in enumerate(alphabet) if not value & zero_bits))}]"

    # Where the top bit of each byte falls.
    first, second, third = (0b100000, 0b1000, 0b10) if only_ascii else (0, 0, 0)
    group = digit(first) + digit(second) + digit(third) + digit(0)
    endings = "", f"{digit(first)}{digit(0b1111)}==", f"{digit(first)}{digit(second)}{digit(0b11)}="
    options = []
    for size, ending in enumerate(endings):
        fewest, at_most = max(0, -((size - least) // 3)), None if most is None else (most - size) // 3
        if at_most is None or fewest <= at_most:
            options.append(f"(?:{group}){_count(fewest, at_most)}{ending}")
    return either(options)


def encoded(name: str, core: Core) -> Schema:
    """`Base64Bytes` and its kin. Those that decode to a string are kept to ASCII, which is sure to be UTF-8."""
    last_two = "+/" if name == "base64" else "-_"
    while "schema" in core:
        core = core["schema"]
    return string(_base64(last_two, core.get("min_length") or 0, only_ascii=core["type"] == "str"))


_FORMATS: dict[str, Callable[[], Schema]] = {
    "email": lambda: string(network.EMAIL) | {TYPE_KEYWORD: "email"},
    "fraction": lambda: numbers.fraction({}),
    "ipv4interface": lambda: string(network.IPV4_INTERFACE),
    "ipv4network": lambda: string(network.ipv4_network()),
    "ipv6interface": lambda: string(network.IPV6_INTERFACE),
    "ipv6network": lambda: string(network.ipv6_network()),
    "ipvanyaddress": lambda: string(f"{IPV4}|{IPV6}"),
    "ipvanyinterface": lambda: string(f"{network.IPV4_INTERFACE}|{network.IPV6_INTERFACE}"),
    "ipvanynetwork": lambda: string(f"{network.ipv4_network()}|{network.ipv6_network()}"),
    "name-email": lambda: string(network.NAMED_EMAIL),
    "zoneinfo": lambda: {"enum": sorted(zoneinfo.available_timezones())},
}


@cache
def of_format(name: str) -> Schema | None:
    """What the type that declares this format accepts. The result is shared, and must not be changed."""
    return _FORMATS[name]() if name in _FORMATS else None


def uuid(core: Core) -> Schema:
    if not core.get("version"):
        return {"type": "string", "format": "uuid"}
    return string(f"H{{8}}-H{{4}}-{core['version']}H{{3}}-[89ABab]H{{3}}-H{{12}}".replace("H", "[0-9A-Fa-f]"))

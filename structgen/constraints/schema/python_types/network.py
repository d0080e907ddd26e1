"""URLs, mail addresses and IP networks as Pydantic's parsers take them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from string import ascii_lowercase, digits
from typing import Any

from structgen.constraints.schema.formats import IPV4, IPV6, MAIL_LOCAL_PART, OCTET
from structgen.constraints.schema.python_types.constraints import Core
from structgen.constraints.schema.python_types.patterns import Schema, either, join, magnitudes, string, words_except


def _label(first: str, longest: int) -> str:
    """No label has `--` after two characters, since Pydantic would decode `xn--` as Punycode."""
    return f"[{first}](?:-?[A-Za-z0-9](?:-?[A-Za-z0-9](?:[A-Za-z0-9-]{{0,{longest - 6}}}[A-Za-z0-9])?)?)?"


# A name whose last label looks like a number would be read as an IPv4 address.
_HOST = rf"(?:(?:{_label('A-Za-z0-9', 63)}\.){{0,7}}{_label('A-Za-z', 63)}|{IPV4}|\[{IPV6}\])"
_USER = "[A-Za-z0-9._~%!$&*+-]{0,64}"
_CREDENTIALS = f"(?:{_USER}(?::{_USER})?@)?"
_ADDRESS = f"{_HOST}(?::{magnitudes(0, 65535)})?"
_LONGEST_AUTHORITY = 2 * 65 + 8 * 64 + 6
# Each character that Pydantic leaves as it is, so that the URL does not grow past a limit on its length.
_URL_CHAR = "[A-Za-z0-9._~%!$&()*+,;=:@/?#-]"
# A strict URL has no credentials, no second `#`, and no `%` without two hex digits.
_STRICT_URL_CHAR = "[A-Za-z0-9._~!$&()*+,;=:@/?-]"
# The WHATWG URL standard gives these schemes a host whether or not one is written.
_SPECIAL_SCHEMES = ("http", "https", "ws", "wss", "ftp")
_LONGEST_SCHEME = 32

# The email-validator package refuses the domains that are kept for special uses.
_TOP_LEVEL = words_except(("arpa", "invalid", "local", "localhost", "onion", "test"), ascii_lowercase, ascii_lowercase)
EMAIL = rf"{MAIL_LOCAL_PART}@(?:{_label('A-Za-z0-9', 39)}\.){{1,4}}{_TOP_LEVEL}"
NAMED_EMAIL = rf"[A-Za-z]{{1,30}}(?: [A-Za-z]{{1,30}}){{0,4}} <{EMAIL}>|{EMAIL}"

IPV4_INTERFACE = f"{IPV4}(?:/{magnitudes(0, 32)})?"
IPV6_INTERFACE = f"{IPV6}(?:/{magnitudes(0, 128)})?"


def url(core: Core, config: Mapping[str, Any]) -> Schema:
    is_strict = core.get("strict", config.get("strict"))
    longest, schemes = core.get("max_length"), core.get("allowed_schemes")
    many_hosts = core["type"] == "multi-host-url"
    # Where there is room, the parts keep to the limit by their own counts, which costs far fewer states.
    room = -1 if longest is None or many_hosts else longest - _LONGEST_AUTHORITY - _LONGEST_SCHEME - len(":///")
    tail = (_STRICT_URL_CHAR if is_strict else _URL_CHAR) + (f"{{0,{room}}}" if room >= 1000 else "*")
    host = _ADDRESS if is_strict else _CREDENTIALS + _ADDRESS
    authority = host + f"(?:,{host})*" * many_hosts
    options = [join(_scheme(schemes, "file"), f"://{authority}(?:[/?#]{tail})?")]
    if not any(core.get(name) for name in ("host_required", "default_host", "default_port")) and not many_hosts:
        options.append(join(_scheme(schemes, "file", *_SPECIAL_SCHEMES), f":(?:///)?[A-Za-z0-9+]{tail}"))
        options.append(f"file:///{tail}" if schemes is None or "file" in schemes else None)
    schema = string(either(options))
    # Pydantic may add a slash after the host.
    return schema if longest is None or room >= 1000 else {**schema, "allOf": [{"maxLength": max(longest - 1, 0)}]}


def _scheme(allowed: list[str] | None, *excluded: str) -> str | None:
    if allowed is None:
        return words_except(excluded, ascii_lowercase, ascii_lowercase + digits + "+.-")
    return either(re.sub("([+.])", r"\\\1", scheme) for scheme in allowed if scheme not in excluded)


def ipv4_network() -> str:
    """No bit is set past the prefix."""
    options = [r"0\.0\.0\.0/0"]
    for whole in range(4):
        for bits in range(1, 9):
            octet = either(map(str, range(0, 256, 256 >> bits))) if bits < 8 else OCTET
            options.append(rf"(?:{OCTET}\.){{{whole}}}{octet}(?:\.0){{{3 - whole}}}/{8 * whole + bits}")
    return "|".join(options)


def ipv6_network() -> str:
    """No bit is set past the prefix, and the zeros at the end are written as `::`."""
    options = [f"::/{magnitudes(0, 128)}", f"{IPV6}/128"]
    for whole in range(7):
        endings = []
        for spare in range(16):
            zeros, bits = divmod(spare, 4)
            digit = "".join(f"{value:x}" for value in range(0, 16, 1 << bits))
            prefix = 16 * (whole + 1) - spare
            endings.append(
                f"[0-9a-f]{{0,{3 - zeros}}}[{digit}]{'0' * zeros}::/{magnitudes(prefix, prefix if spare else 128)}"
            )
        options.append(f"(?:[0-9a-f]{{1,4}}:){{{whole}}}{either(endings)}")
    return "|".join(options)

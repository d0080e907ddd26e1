"""The values of `format` that are enforced, in every draft. Any other is an annotation.

They are `date`, `time`, `date-time`, `duration`, `email`, `hostname`, `ipv4`, `ipv6`, `uri`, `uri-reference`, `iri`,
`iri-reference`, `uri-template`, `uuid`, `json-pointer`, `relative-json-pointer` and `regex`. Each allows nothing that a
strict validator refuses, but may leave out corners of its RFC.
"""

from __future__ import annotations

from functools import cache

from structgen.constraints.ir.nodes import Node
from structgen.constraints.syntax.regex import read_regex

# The formats whose language is all that validators accept, so that its complement is what they refuse.
EXACT_FORMATS = frozenset({"date", "ipv4", "ipv6", "uuid"})

_HEX = "[0-9A-Fa-f]"

# RFC 3339, section 5.6. There is no year 0000.
_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_DAY_OF_ANY_YEAR = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
DATE = f"(?:{_YEAR}-{_DAY_OF_ANY_YEAR}|(?:[0-9]{{2}}{_FOURTH}|{_FOURTH}00)-02-29)"
MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_FRACTION = r"(?:\.[0-9]+)?"
_TIME = f"{MINUTE}:[0-5][0-9]{_FRACTION}(?:[Zz]|[+-]{MINUTE})"
# Only in UTC, since each other offset would need a minute of its own.
_LEAP_SECOND = f"23:59:60{_FRACTION}(?:[Zz]|[+-]00:00)"

# RFC 3339, appendix A: units come in a run, with none skipped.
_DURATION_TIME = "T[0-9]+(?:H(?:[0-9]+M(?:[0-9]+S)?)?|M(?:[0-9]+S)?|S)"
_DURATION_DATE = "[0-9]+(?:Y(?:[0-9]+M(?:[0-9]+D)?)?|M(?:[0-9]+D)?|D)"

# RFC 3986, section 3.2.2.
OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
IPV4 = rf"{OCTET}(?:\.{OCTET}){{3}}"
_GROUP = _HEX + "{1,4}"


def _groups(most: int) -> str:
    return f"(?:{_GROUP}(?::{_GROUP}){{0,{most - 1}}})?" if most else ""


# `::` stands for one group or more, and the last two groups may be written as an IPv4 address.
_BEFORE_LAST_TWO = "|".join([f"(?:{_GROUP}:){{6}}", *(f"{_groups(5 - n)}::(?:{_GROUP}:){{{n}}}" for n in range(6))])
IPV6 = f"(?:(?:{_BEFORE_LAST_TWO})(?:{_GROUP}:{_GROUP}|{IPV4})|{_groups(6)}::{_GROUP}|{_groups(7)}::)"


def _domain(first: int, *rest: int, dotted: bool = False) -> str:
    """A name of RFC 1123 labels, each no longer than the count given for its place.

    Counting a label and the whole name at once takes 30,000 states, so the name's length is shared out beforehand.
    """
    label = f"[A-Za-z0-9](?:[A-Za-z0-9-]{{0,{first - 2}}}[A-Za-z0-9])?"
    return rf"{label}(?:\.{_domain(*rest)}){'' if dotted else '?'}" if rest else label


# With their dots, these make 253 characters, and the 189 that RFC 5321 leaves beside a local part of 64.
_HOSTNAME = _domain(63, 63, 32, 24, 16, 16, 12, 8, 5, 5)
_MAIL_DOMAIN = _domain(63, 40, 24, 20, 12, 12, 12, dotted=True)
_ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]"
MAIL_LOCAL_PART = rf"(?:{_ATOM}(?:\.?{_ATOM}){{0,31}}|{_ATOM}{{33,64}})"

# RFC 3987, section 2.2, less the marks of direction that its section 4.1 forbids.
_INTERNATIONAL = "\xa0-\u200d\u2010-\u2029\u202f-\ud7ff\uf900-\ufdcf\ufdf0-\uffef" + "".join(
    f"{chr(plane << 16)}-{chr(plane << 16 | 0xFFFD)}" for plane in range(1, 14)
)


def _uri(*, relative: bool, letters: str = "") -> str:
    """RFC 3986, appendix A. `letters` are further unreserved characters."""

    def char(more: str = "") -> str:
        return f"(?:[-A-Za-z0-9._~!$&'()*+,;={more}{letters}]|%{_HEX}{{2}})"

    scheme = "[A-Za-z][A-Za-z0-9+.-]*:"
    path = f"(?:/{char(':@/')}*)?"
    authority = rf"//(?:{char(':')}*@)?(?:\[{IPV6}\]|{char()}*)(?::[0-9]*)?{path}"
    segments = f"{char(':@')}{char(':@/')}*"
    end = rf"(?:\?{char(':@/?')}*)?(?:#{char(':@/?')}*)?"
    if not relative:
        return f"{scheme}(?:{authority}|/?(?:{segments})?){end}"
    return f"(?:(?:{scheme})?(?:{authority}|/(?:{segments})?)?|{scheme}{segments}|{char('@')}+{path}){end}"


# RFC 6901, section 3.
_POINTER = "(?:/(?:[^~]|~[01])*)?"

# RFC 6570, section 2, without the operators that it reserves.
_VARIABLE_CHAR = f"(?:[A-Za-z0-9_]|%{_HEX}{{2}})"
_VARIABLE = rf"{_VARIABLE_CHAR}(?:\.?{_VARIABLE_CHAR})*(?::[1-9][0-9]{{0,3}}|\*)?"
_TEMPLATE = rf"(?:[!#$&(-;=?-\[\]_a-z~{_INTERNATIONAL}]|%{_HEX}{{2}}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"


def _regex() -> str:
    """Regexes that both ECMA-262 and Python read, with groups nested at most three deep."""
    escape = rf"\\(?:[!-/:-@\[-`{{-~ dDsSwWfnrtv]|x{_HEX}{{2}}|u{_HEX}{{4}})"
    spans = "|".join(
        f"{chr(code)}-[{chr(code)}-{z}]" for a, z in ("az", "AZ", "09") for code in range(ord(a), ord(z) + 1)
    )
    member = rf"(?:{escape}|{spans}|[^\\\[\]^-])"
    members = rf"\[\^?(?:-(?:{member}|\^)*|{member}(?:{member}|\^)*-?)\]"
    ordered = "|".join(f"{digit},[{digit}-9]|{digit}[0-9],[{digit + 1}-9][0-9]" for digit in range(9))
    counts = f"(?:[0-9]{{1,4}},?|{ordered}|[0-9],[1-9][0-9]{{1,3}}|[0-9]{{2}},[1-9][0-9]{{2,3}})"
    atom = rf"[^\\^$.|?*+()\[\]{{}}]|\.|{escape}|{members}"

    def alternatives(depth: int, also: str = "") -> str:
        group = rf"|\((?:\?:)?{alternatives(depth - 1)}\)" if depth else ""
        return rf"(?:(?:{atom}{group})(?:(?:[?*+]|\{{{counts}\}})\??)?|[|^$]|\\[bB]{also})*"

    return alternatives(3, rf"|\(\?[=!]{alternatives(1)}\)")


# The strings before JSON's quotes and escapes. None is an intersection, so GBNF can spell each as it stands.
_FORMATS = {
    "date": DATE,
    "time": f"{_TIME}|{_LEAP_SECOND}",
    "date-time": f"{DATE}[Tt]{_TIME}|{_YEAR}-(?:06-30|12-31)[Tt]{_LEAP_SECOND}",
    "duration": f"P(?:{_DURATION_DATE}(?:{_DURATION_TIME})?|{_DURATION_TIME}|[0-9]+W)",
    "email": f"{MAIL_LOCAL_PART}@{_MAIL_DOMAIN}",
    "hostname": _HOSTNAME,
    "ipv4": IPV4,
    "ipv6": IPV6,
    "uri": _uri(relative=False),
    "uri-reference": _uri(relative=True),
    "iri": _uri(relative=False, letters=_INTERNATIONAL),
    "iri-reference": _uri(relative=True, letters=_INTERNATIONAL),
    "uri-template": _TEMPLATE,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "json-pointer": _POINTER,
    "relative-json-pointer": f"(?:0|[1-9][0-9]*)(?:#|{_POINTER})",
    "regex": _regex(),
}


def format_language(name: str) -> Node | None:
    """The strings of a format, or None for an unknown one, which is only an annotation."""
    return _read(name) if name in _FORMATS else None


@cache
def _read(name: str) -> Node:
    return read_regex(_FORMATS[name])

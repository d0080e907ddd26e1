"""When a value counts as the same as its label, and two texts as the same document."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from decimal import Decimal
from typing import Any

import regex

from structgen._internal.exact_json import Number

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?")
_SHORT = 2
_SIGN = re.compile(r"[<>≤≥]|(?<=\d)(?:[./]\d+|,\d\d?\b(?!,))|^-(?=\d)|(?<=\w)[+#-]+$")
_NO_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def canonical(value: Any) -> str:
    """A key that is the same for equal values of JSON data.

    Numbers are equal by their size, even within strings such as "8.50". Other strings are equal if their letters and
    digits are, in any case, but the marks in "<1.5 kg", "3/4 inch" and "BBB-" count, as do all in one as short as
    "A*". Objects are equal if all their values are, and null is the same as a missing key.
    """
    match value:
        case Number(spelling):
            return canonical(Decimal(spelling))
        case bool() | None:
            return f"<{value}>"
        case int() | float():
            return canonical(Decimal(str(value)))
        case Decimal():
            sign, digits, exponent = value.as_tuple()
            kept = "".join(map(str, digits)).rstrip("0")
            scale = exponent + len(digits) - len(kept) if isinstance(exponent, int) else exponent
            return f"#{'-' * sign}{kept}e{scale}" if value else "#0"
        case dict():
            return repr(sorted((key, canonical(item)) for key, item in value.items() if item is not None))
        case list():
            return repr([*map(canonical, value)])
    if _NUMBER.fullmatch(value):
        return canonical(Decimal(value))
    if len(plain := letters(value)) <= _SHORT:
        return "".join(value.casefold().split()).rstrip(".,;") + "'"
    return plain + "".join(_SIGN.findall(value)).replace(",", ".")


def letters(text: str) -> str:
    """The letters and digits of `text`, in one case."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold())


def text_key(text: str) -> str:
    """The same for two copies of a document that differ only in white space or case."""
    return hashlib.sha256("".join(text.casefold().split()).encode(errors="surrogatepass")).hexdigest()[:24]

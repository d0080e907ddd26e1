"""Checks JSON in any spelling, against masks that allow few.

Masks for every spelling would be larger and slower, and no finite automaton holds `1`, `10e-1`, `100e-2` and so on. So
a text that the masks refuse is shown to them again, with each escape and numeral in their own spelling.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import partial

from structgen.constraints.kernel import Program
from structgen.constraints.mismatch import Mismatch, find_mismatch
from structgen.constraints.respelling import numerals
from structgen.constraints.respelling.cursor import TextCursor, with_cursor
from structgen.constraints.respelling.respeller import Respelled, Respeller
from structgen.constraints.schema.origins import SchemaOrigin
from structgen.errors import LimitError

_OTHER_NUMERAL = re.compile(r"[0-9][.eE]|-0|[0-9]{16}|[-0-9]\Z")


def check_json(program: Program, origin: SchemaOrigin, text: str) -> Mismatch | None:
    """Where `text` leaves the values that `program` allows, however it spells their strings and numbers."""

    def read(until: int, cursor: TextCursor) -> tuple[Mismatch | None, int | None]:
        respeller = Respeller(text, cursor, origin.settings.max_digits, until)
        return respeller.mismatch, _refused_numeral(respeller, origin)

    mismatch = find_mismatch(program, text)
    # Escapes come first and alone, since only another numeral needs validation's consent.
    if mismatch and not mismatch.incomplete and "\\" in text:
        mismatch, _ = with_cursor(program, text, partial(read, 0))
    if mismatch is None or not _OTHER_NUMERAL.search(text):
        return mismatch
    # Respelling completes nothing but a lone number, such as `1.0` where the masks go on to `1.05`.
    if mismatch.incomplete and not numerals.WHOLE.fullmatch(text.strip()):
        return mismatch
    further, refused = with_cursor(program, text, partial(read, len(text)))
    if refused is not None:
        further, _ = with_cursor(program, text, partial(read, refused))
        if further is None:
            return mismatch  # Only another branch takes that numeral as it is, and validation has not seen that one.
    return further if further is None or further.offset >= mismatch.offset else mismatch


def _refused_numeral(respeller: Respeller, origin: SchemaOrigin) -> int | None:
    """Where the first numeral starts that validation takes only in the masks' spelling, as draft 4 does an integer."""
    if not (respeller.numerals and origin.minds_numerals):
        return None
    try:
        text, found = respeller.finished()
    except LimitError:
        return None  # The text is not valid as it stands in any case.
    if not (faults := origin.faults(text)) or faults <= (others := origin.faults(_with_spellings(text, found))):
        return None

    def is_refused(index: int) -> bool:
        return not origin.faults(_with_spellings(text, found[index + 1 :])) <= others

    return found[0 if is_refused(0) else bisect_left(range(len(found)), True, key=is_refused)].start


def _with_spellings(text: str, found: list[Respelled]) -> str:
    parts: list[str] = []
    offset = 0
    for start, end, spelling in found:
        parts += text[offset:start], spelling
        offset = end
    return "".join(parts) + text[offset:]

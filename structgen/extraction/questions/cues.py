"""What the look of a text says about a span, before the model is asked. Each cue is a bonus to a log-probability."""

from __future__ import annotations

import bisect
import re
from functools import cached_property

import regex

from structgen.extraction.folding import LONGEST_LABEL, Folded
from structgen.extraction.forms import Field
from structgen.extraction.values import Span
from structgen.extraction.words import FUNCTION_WORDS, name_words, stems

_INSIDE_CELL = -0.7
_CUT_CELL = -2.5
_CUT_NAME = -1.5
_CUT_WORD = -2.0
BEST_END = _COMPANY = 1.0
_LOOSE_END = -3.0
_KEY_IN_LABEL = 1.5
_DESCRIPTION_IN_LABEL = 0.5
_LONGEST_CELL = 70  # characters. A longer one is prose, where a line may end anywhere.

_SMALL = r"(?:(?:of|at|the|as|a|an|de|la|von|van|der|&) )*"
_CAPITAL = r"\p{Lu}[\p{L}\p{M}'’]*+"
_NAME = regex.compile(rf"(?<!\w)(?!I\b){_CAPITAL} {_SMALL}(?P<second>(?!I\b){_CAPITAL})(?: {_SMALL}(?!I\b){_CAPITAL})*")
_SENTENCE_START = regex.compile(r"(?<=^|[.!?:] )")
_LEGAL_FORM = regex.compile(
    r"(?<=\w),? (Inc|LLC|LLP|L\.?P|Ltd|Limited|Corp|Corporation|PLC|GmbH|AG|S\.A|SARL|B\.V|N\.V|Pty)\b\.?", regex.I
)
_POLITIES = {"state", "province", "city", "county"}
_POLITY = regex.compile(rf"(?i)(?:the )?(?:laws of the )?(?:commonwealth|{'|'.join(_POLITIES)}) of ")
_COMPOUND = regex.compile(r"(?<!\w)\w++(?:[-/.@]\w++)+")
_ASIDE = re.compile(r" ?\([^()]*\d{3}[^()]*\)$")
_COLON = re.compile(r" ?:(?: |$)")
_CODE_WORDS = {"number", "no", "nr", "code", "id", "sku", "position", "reference"}
_LABEL_END = re.compile(r"(?:[:#=]|\b(?i:no|nr|nº|n°)\.?) ")


class Cues:
    """`starts` and `ends` have the bonus for each place where a span of the folded text may begin or end."""

    def __init__(self, folded: Folded) -> None:
        self._folded, text = folded, folded.text
        self.starts = {at: 0.0 if text[at].isalnum() else _LOOSE_END for at in folded.starts}
        self.ends = {at: _LOOSE_END if text[at - 1] in ",;:(-/" else 0.0 for at in folded.ends}
        for found in regex.finditer(r"\p{L}+(?= )", text):
            if found[0] in FUNCTION_WORDS and found.end() in self.ends:
                self.ends[found.end()] += _LOOSE_END
        for found in _COMPOUND.finditer(text):
            self._discourage(found.span(), _CUT_WORD)
        for found in _NAME.finditer(text):
            # The first word of a sentence has its capital anyway.
            start = found.start("second") if _SENTENCE_START.match(text, found.start()) else found.start()
            if not found[0].isupper():
                self._discourage((start, found.end()), _CUT_NAME)
        for found in _LEGAL_FORM.finditer(text):
            self._discourage((found.start() - 1, found.end()), _CUT_WORD)
            self.ends |= {at: self.ends[at] + _COMPANY for at in (found.end(), found.end(1)) if at in self.ends}
        self._cells = dict(self._fields())
        for start, end in self._cells.items():
            self.starts |= {at: self.starts[at] + _INSIDE_CELL for at in range(start + 1, end) if at in self.starts}

    def end(self, start: int, end: int) -> float:
        """A value that begins a cell usually fills it."""
        return self.ends[end] + _CUT_CELL * (end < self._cells.get(start, 0))

    def label(self, field: Field, start: int) -> float:
        """For the words before a value on its line, or else for the line above, which may name `field`."""
        lines, text = self._folded.lines, self._folded.text
        index = max(0, bisect.bisect_right(lines, start, key=lambda line: line[0]) - 1)
        before = self._folded.before(start)
        if not stems(before) and index and lines[index - 1][1] - lines[index - 1][0] <= LONGEST_LABEL:
            before = text[slice(*lines[index - 1])]
        return naming(field, before)

    @cached_property
    def after_labels(self) -> set[int]:
        """Where the value of a `label: value` or a later cell of a line begins."""
        marks = {found.end() for found in _LABEL_END.finditer(self._folded.text)}
        return marks | {start for start, _ in self._folded.cells} - {start for start, _ in self._folded.lines}

    def _fields(self) -> list[Span]:
        """The short cells of a form, cut after their labels, and without a number in brackets at the end.

        A text of one line is a sentence.
        """
        text, found = self._folded.text, list[Span]()
        for start, end in self._folded.cells if len(self._folded.cells) > 1 else ():
            if end - start <= _LONGEST_CELL:
                end = aside.start() if (aside := _ASIDE.search(text, start + 1, end)) else end
                cuts = [start, *(at for it in _COLON.finditer(text, start, end) for at in it.span()), end]
                found += zip(cuts[::2], cuts[1::2], strict=True)
        return found

    def _discourage(self, whole: Span, bonus: float) -> None:
        for at in range(whole[0] + 1, whole[1]):
            for places in self.starts, self.ends:
                if at in places:
                    places[at] += bonus


def without_polity(field: Field, words: str) -> str:
    """Asked for a state, one says `Texas` and not `the State of Texas`."""
    found = _POLITY.match(words) if field.words & _POLITIES else None
    return words[found.end() :] if found and any(blank.spell(words[found.end() :]) for blank in field.blanks) else words


def is_code(field: Field) -> bool:
    """Whether a field's key says that it holds an identifier."""
    return bool(_CODE_WORDS.intersection(name_words(field.key)[-1:]))


def naming(field: Field, label: str) -> float:
    """The bonus of a value under `label`, if that shares words with the field's key or description."""
    words, key = stems(label), stems(field.key)
    bonus = _KEY_IN_LABEL * len(words & key) / max(1, len(key))
    return bonus + _DESCRIPTION_IN_LABEL * bool(words & stems(field.description) - key)

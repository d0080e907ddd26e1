"""Free text, which holds none of some strings, and which a trigger ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from structgen._internal.arguments import shown
from structgen.constraints import ir
from structgen.constraints.ir import ANY_TEXT, Node, alternation, sequence
from structgen.constraints.tags.fields import TagField

# In characters. Finding how words overlap takes the square of their length.
LONGEST_WORD, LONGEST_LIST = 1000, 10_000


def without(texts: Node, words: Iterable[str]) -> Node:
    """Those of `texts`, which is regular, that hold none of `words`."""
    any_word = alternation(map(ir.Literal, sorted(set(words))))
    return texts if any_word is ir.NOTHING else ir.Difference(texts, sequence((ANY_TEXT, any_word, ANY_TEXT)))


def read_words(fields: Sequence[TagField]) -> list[str]:
    """Triggers, or strings to exclude."""
    words, size = [], 0
    for field in fields:
        words.append(field.text(may_be_empty=False))
        if len(words[-1]) > LONGEST_WORD:
            raise field.too_large(f"this has over {LONGEST_WORD:,} characters")
        if (size := size + len(words[-1])) > LONGEST_LIST:
            raise field.too_large(f"this list has over {LONGEST_LIST:,} characters")
    return words


class FreeText:
    """Text that stops where the first trigger or excluded string ends. Of two that end together, the longer counts.

    It is one regular terminal, so its masks cost what those of plain text do, however tokens cut a trigger.
    """

    def __init__(self, triggers: Sequence[TagField], excluded: Sequence[str]) -> None:
        self._words = {*read_words(triggers), *excluded}
        for trigger in triggers:
            if held := next((word for word in excluded if word in trigger.value), None):
                raise trigger.error(f"this trigger could never be written, since free text excludes {shown(held)}")
        self.whole: Node = ir.Rule("text", without(ANY_TEXT, self._words))

    def before(self, trigger: str) -> Node:
        """The texts that can come before `trigger`: those whose end does not join its start to make a word sooner."""
        starts = (trigger[:size] for size in range(1, len(trigger) + 1))
        ends = alternation(self._leads[start] for start in starts if start in self._leads)
        return (
            self.whole if ends is ir.NOTHING else ir.Rule("text", ir.Difference(self.whole, sequence((ANY_TEXT, ends))))
        )

    @cached_property
    def _leads(self) -> dict[str, Node]:
        """For each way that a word can end, what comes before that in such words."""
        leads = defaultdict(list)
        for word in sorted(self._words):
            for cut in range(1, len(word)):
                leads[word[cut:]].append(ir.Literal(word[:cut]))
        return {rest: alternation(options) for rest, options in leads.items()}

"""The state of one generation under a grammar."""

from __future__ import annotations

from itertools import accumulate

from structgen.errors import GrammarError, OptionError
from structgen.grammar import Grammar
from structgen.kernel import _native
from structgen.matching.vocabulary import Vocabulary


class Matcher(_native.Matcher):
    """Says which tokens may come next. It is cheap: matchers share all that they learn, also between threads.

    The methods that run for every token are inherited from the kernel, so a call costs no Python frame.
    """

    __slots__ = ("grammar", "vocabulary")

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        if not isinstance(grammar, Grammar) or not isinstance(vocabulary, Vocabulary):
            raise OptionError("Matcher takes a Grammar and then a Vocabulary.")
        super().__init__(grammar.program, vocabulary)
        self.grammar = grammar
        self.vocabulary = vocabulary
        if self._is_dead():
            raise GrammarError("No text that this grammar allows can be spelled with this vocabulary's tokens.")

    def fork(self) -> Matcher:
        """An independent copy, at the same place in the same text."""
        twin = Matcher.__new__(type(self))
        _native.Matcher.__init__(twin, self)
        twin.grammar, twin.vocabulary = self.grammar, self.vocabulary
        return twin

    def __copy__(self) -> Matcher:
        return self.fork()

    def __deepcopy__(self, _: object) -> Matcher:
        return self.fork()

    def forced_tokens(self) -> list[int]:
        """Tokens that must come next, cut as the tokenizer would cut them. The matcher does not move.

        They stop short of any that a longer token could replace, such as `"` before `":`, so that the model still
        sees the text the way it would have written it.
        """
        text, settled = self._forced()
        if not settled:
            return []
        encode, pieces = self.vocabulary.encode, self.vocabulary.pieces
        tokens = encode(text) if encode else []
        if b"".join([pieces[token] for token in tokens]) != text or self.grammar.program.names_tokens:
            tokens = self._tokenise(text)
        ends = accumulate(len(pieces[token]) for token in tokens)
        return [token for token, end in zip(tokens, ends, strict=True) if end <= settled]

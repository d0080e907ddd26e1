"""The state of one generation under a grammar."""

from __future__ import annotations

from contextlib import suppress
from itertools import accumulate
from operator import index

from structgen._internal.arguments import check_type
from structgen.constraints.grammar import Grammar, program_for
from structgen.constraints.kernel import _native
from structgen.errors import GrammarError
from structgen.masks.vocabulary import Vocabulary


class Matcher(_native.Matcher):
    """Says which tokens of `vocabulary` may come next in one text under `grammar`.

    It is cheap, so make one for each generation. Matchers share all that they learn, also between threads. Raises
    `GrammarError` if the vocabulary can spell no text of the grammar.

    An ambiguous grammar makes each token cost more than the last. A call that takes too much work raises `LimitError`,
    and the matcher keeps its state.

    >>> matcher = Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2]))
    """

    # The methods that run for every token are inherited from the kernel, so that a call costs no Python frame.
    __slots__ = ("_grammar", "_vocabulary")

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self._grammar = check_type("grammar", grammar, Grammar)
        self._vocabulary = check_type("vocabulary", vocabulary, Vocabulary)
        super().__init__(program_for(grammar, vocabulary._names), vocabulary)
        if self._is_dead():
            raise GrammarError("No text that this grammar allows can be spelled with this vocabulary's tokens.")

    @property
    def grammar(self) -> Grammar:
        """The grammar that this matcher follows."""
        return self._grammar

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary whose tokens this matcher reads."""
        return self._vocabulary

    def fork(self) -> Matcher:
        """An independent copy, at the same place in the same text.

        >>> twin = Matcher(Grammar.from_regex("a+"), Vocabulary([b"a", b""], end_tokens=[1])).fork()
        """
        twin = Matcher.__new__(type(self))
        _native.Matcher.__init__(twin, self)
        twin._grammar, twin._vocabulary = self._grammar, self._vocabulary
        return twin

    def __copy__(self) -> Matcher:
        return self.fork()

    def __deepcopy__(self, _: object) -> Matcher:
        return self.fork()

    def forced_tokens(self) -> list[int]:
        """Tokens that must come next, cut as the tokenizer would cut them. The matcher does not move.

        They stop short of any that a longer token could replace, such as `"` before `":`, so that the model still
        sees the text the way it would have written it.

        >>> Matcher(Grammar.from_regex("ab"), Vocabulary([b"a", b"b", b""], end_tokens=[2])).forced_tokens()
        [0, 1]
        """
        text, settled = self._forced()
        if not settled:
            return []
        encode, pieces = self._vocabulary._encode, self._vocabulary._pieces
        tokens: list[int] = []
        if encode and not program_for(self._grammar, self._vocabulary._names).names_tokens:
            # Forced text may start or end inside a character, and most tokenizers take only a `str`.
            with suppress(UnicodeDecodeError):
                tokens = list(map(index, encode(text)))
        if not _spell(tokens, text, pieces):
            tokens = self._tokenise(text)
        ends = accumulate(len(pieces[token]) for token in tokens)
        return [token for token, end in zip(tokens, ends, strict=True) if end <= settled]


def _spell(tokens: list[int], text: bytes, pieces: tuple[bytes, ...]) -> bool:
    """Whether masks let `tokens` through as `text`. A tokenizer may add a space, or a token that is no text."""
    parts = [pieces[token] if 0 <= token < len(pieces) else b"" for token in tokens]
    return all(parts) and b"".join(parts) == text

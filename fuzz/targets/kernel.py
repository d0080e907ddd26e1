"""The kernel. The bytes choose a grammar, a vocabulary, and a run of calls on matchers that share them.

Small grammars have their first masks compared with the oracle's. Wide ones add long counters, nested intersections and
token terminals. For all, every mask must agree with `allows`, and lead to an end that the oracle accepts.
"""

import random
from contextlib import suppress

import numpy as np

from structgen import Matcher, Vocabulary
from structgen.constraints.grammar import from_node, program_of
from structgen.errors import GrammarError, LimitError, OptionError, TokenError
from structgen.masks import allowed_tokens, apply_bitmask
from tests.constraints.kernel import oracle
from tests.constraints.kernel.random_grammars import (
    CHARACTERS,
    random_grammar,
    random_vocabulary,
    spellable,
    wide_grammar,
)

# Once the bytes run out, the choices go on at random, so that even a short seed is a whole run.
SEEDS = [bytes([first]) + random.Random(first).randbytes(150) for first in range(40)]

# In bytes: the beginnings that the oracle lists, and the whole texts that it judges.
LISTED, JUDGED = 5, 70
# In tokens. With no room for caches, each one read costs the whole text again.
LONGEST_READ = 100


class Choices(random.Random):
    """Spends one byte on each choice, so that a small change to the input is a small change to the run."""

    def __init__(self, data):
        super().__init__(0)
        self.data = iter(data)

    def random(self):
        return (next(self.data, super().getrandbits(8)) + 0.5) / 256

    def getrandbits(self, count):
        return next(self.data, super().getrandbits(8)) % (1 << count)


def check(data):
    with suppress(LimitError):
        rng = Choices(data)
        is_wide = rng.randrange(4) > 0
        longest = rng.choice((3, 9, 14, 18)) if is_wide else 3
        cache_bytes = rng.choice((0, 10_000, 30_000, *[1 << 24] * 5))
        vocabulary = random_vocabulary(random.Random(rng.randrange(256)), longest, cache_bytes=cache_bytes)
        # The second grammar meets the caches that the first one left.
        for _ in range(2 if is_wide else 1):
            root = wide_grammar(rng, len(vocabulary)) if is_wide else random_grammar(rng)
            beginnings = None if is_wide else oracle.prefixes(spellable(root, vocabulary), LISTED)
            try:
                matcher = Matcher(from_node(root), vocabulary)
            except GrammarError:
                assert not beginnings
                continue
            Run(rng, root, matcher, beginnings).play()


class Run:
    def __init__(self, rng, root, matcher, beginnings):
        self.rng, self.root, self.matcher, self.vocabulary = rng, root, matcher, matcher.vocabulary
        self.is_text = not program_of(matcher.grammar).names_tokens
        self.beginnings = beginnings and {text.encode()[:size] for text in beginnings for size in range(LISTED + 1)}
        self.roomy = Vocabulary(self.vocabulary.pieces, self.vocabulary.end_tokens)
        self.tokens = []
        self.forks = []

    def play(self):
        calls = [*[self.consume] * 8, self.refuse, self.roll_back, self.fork, self.swap, self.force, self.fill_odd_row]
        for _ in range(self.rng.randrange(30)):
            self.rng.choice(calls)(self.checked_mask())
        self.judge(self.finish())

    def spelled(self, tokens):
        return b"".join(self.vocabulary.pieces[token] for token in tokens)

    def reference(self):
        """A matcher at the same place, whose caches never start afresh and hold no mask."""
        matcher = Matcher(self.matcher.grammar, self.roomy)
        for token in self.tokens:
            matcher.consume(token)
        return matcher

    def checked_mask(self):
        matcher, ends = self.matcher, self.vocabulary.end_tokens
        row = self.vocabulary.new_bitmask() - 1
        matcher.fill_bitmask(row)
        mask = set(allowed_tokens(row).tolist())
        assert mask, "a dead end"
        assert mask == set(filter(self.reference().allows, range(len(self.vocabulary))))
        assert matcher.allows(token := self.rng.randrange(len(self.vocabulary))) == (token in mask)
        assert mask & ends == (ends if matcher.is_accepting() else set())
        if ends.intersection(self.tokens):
            assert mask == ends
        elif self.beginnings:
            text = self.spelled(self.tokens)
            for token, piece in enumerate(self.vocabulary.pieces):
                if piece and len(text + piece) <= LISTED:
                    assert (token in mask) == (text + piece in self.beginnings)
        return sorted(mask)

    def finish(self):
        """The text so far with its completion, which a fork must be able to read to a valid end."""
        twin, ending = self.matcher.fork(), self.matcher.completion()
        for token in ending[:LONGEST_READ]:
            twin.consume(token)
        assert twin.is_accepting() == (len(ending) <= LONGEST_READ)
        return self.spelled(self.tokens + ending)

    def judge(self, data):
        """`data` must match. A text near it must match exactly if the oracle says so."""
        if not self.is_text or len(data) > JUDGED:
            return
        text, grammar = data.decode(), self.matcher.grammar
        assert oracle.matches(self.root, text)
        assert grammar.matches(text)
        place = self.rng.randint(0, len(text))
        other = text[:place] + self.rng.choice(["", *CHARACTERS]) + text[place + self.rng.randint(0, 1) :]
        assert (grammar.check(other) is None) == oracle.matches(self.root, other)

    def consume(self, mask):
        token = self.rng.choice([token for token in mask if token not in self.vocabulary.end_tokens] * 3 + mask)
        self.matcher.consume(token)
        self.tokens.append(token)

    def refuse(self, mask):
        token = self.rng.choice([-1, 2**32, 2**70, *(set(range(len(self.vocabulary) + 1)) - set(mask))])
        assert raises(TokenError, self.matcher.consume, token)
        assert self.checked_mask() == mask

    def roll_back(self, _):
        count = self.rng.randint(-1, min(len(self.tokens) + 1, 200))
        is_possible = 0 <= count <= len(self.tokens)
        assert raises(TokenError, self.matcher.rollback, count) != is_possible
        if is_possible:
            del self.tokens[len(self.tokens) - count :]

    def fork(self, mask):
        self.forks.append((self.matcher.fork(), self.tokens.copy(), mask))
        self.finish()

    def swap(self, _):
        if self.forks:
            self.matcher, self.tokens, mask = self.forks.pop()
            assert self.checked_mask() == mask

    def force(self, mask):
        forced = self.matcher.forced_tokens()[:LONGEST_READ]
        if forced and self.is_text:
            text = self.spelled(forced)
            for piece in (self.vocabulary.pieces[token] for token in mask):
                assert piece, "the text could have ended"
                assert text.startswith(piece) or piece.startswith(text)
        for token in forced:
            self.matcher.consume(token)
        self.tokens += forced

    def fill_odd_row(self, mask):
        """A row between two guard words, of any size and alignment: it is filled exactly, or else left alone."""
        needed = len(self.vocabulary.new_bitmask())
        words, shift = self.rng.randint(0, needed + 2), self.rng.choice((0, 0, 0, 1, 2))
        memory = bytearray(b"\xff" * (shift + 4 * words + 8))
        view = memoryview(memory)[shift + 4 : -4]
        kind = self.rng.choice("iiiIfh")
        fits = words >= needed and not shift and kind in "iI"
        assert raises(OptionError, self.matcher.fill_bitmask, view.cast(kind)) != fits
        assert set(memory[:4] + memory[-4:] if fits else memory) == {0xFF}
        if fits:
            logits = np.zeros(self.rng.randint(0, 32 * words + 40), np.float32)
            apply_bitmask(logits, view.cast(kind))
            assert np.flatnonzero(logits == 0).tolist() == [token for token in mask if token < len(logits)]


def raises(error, call, argument):
    try:
        call(argument)
    except error:
        return True
    return False

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from structgen import Matcher
from structgen.constraints import ir
from structgen.constraints.grammar import from_node
from structgen.errors import GrammarError
from structgen.masks import allowed_tokens
from tests.constraints.kernel import oracle
from tests.constraints.kernel.random_grammars import (
    CHARACTERS,
    counted_terminal,
    random_grammar,
    random_vocabulary,
    spellable,
)

LENGTH = 6
LONGEST_TOKEN = 3
seeded = settings(max_examples=400, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


def mask(matcher):
    row = matcher.vocabulary.new_bitmask()
    matcher.fill_bitmask(row)
    return set(allowed_tokens(row).tolist())


def check_masks(seed):
    rng = random.Random(seed)
    root = random_grammar(rng)
    # With no room at all, the caches start afresh at nearly every call.
    vocabulary = random_vocabulary(rng, LONGEST_TOKEN, cache_bytes=rng.choice((0, 1 << 20)))
    cut = oracle.prefixes(spellable(root, vocabulary), LENGTH)
    beginnings = {text.encode()[:size] for text in cut for size in range(LENGTH + 1)}
    complete = {text.encode() for text in cut if len(text) < LENGTH}
    grammar = from_node(root)
    try:
        matcher = Matcher(grammar, vocabulary)
    except GrammarError:
        assert not cut
        return
    for _ in range(4):
        text, taken = b"", 0
        while len(text) + LONGEST_TOKEN <= LENGTH:
            expected = {token for token, piece in enumerate(vocabulary.pieces) if piece and text + piece in beginnings}
            ends = vocabulary.end_tokens if text in complete else set()
            assert mask(matcher) == expected | ends
            assert {token for token in range(len(vocabulary)) if matcher.allows(token)} == expected | ends
            ending = b"".join(vocabulary.pieces[token] for token in matcher.completion())
            assert grammar.matches((text + ending).decode())
            assert len(text + ending) <= min(
                (len(whole) for whole in complete if whole.startswith(text)), default=10**6
            )
            forced = b"".join(vocabulary.pieces[token] for token in matcher.forced_tokens())
            assert all(whole.startswith(text + forced) for whole in complete if whole.startswith(text))
            if not expected:
                break
            token = rng.choice(sorted(expected))
            matcher.consume(token)
            text, taken = text + vocabulary.pieces[token], taken + 1
        matcher.rollback(taken)


@seeded
@given(seeds)
def test_masks_equal_the_oracles(seed):
    check_masks(seed)


@seeded
@given(seeds)
def test_whole_texts_match_as_the_oracle_says(seed):
    rng = random.Random(seed)
    root = random_grammar(rng)
    texts, grammar = oracle.language(root, 4), from_node(root)
    others = {"".join(rng.choices(CHARACTERS, weights=(5, 5, 1, 1, 1), k=rng.randint(0, 4))) for _ in range(60)}
    assert {text for text in texts | others if grammar.matches(text)} == texts
    assert {text for text in sorted(others)[::6] if oracle.matches(root, text)} == texts & set(sorted(others)[::6])


def check_borrowed_masks(seed):
    rng = random.Random(seed)
    vocabulary = random_vocabulary(rng, rng.choice((9, 14, 18)))
    ends = rng.choice(("è", "é", "😀", "😀a")), ""
    terminals = [ir.Rule("terminal", ir.Sequence((counted_terminal(rng), ir.Literal(end)))) for end in ends]
    try:
        matcher = Matcher(from_node(ir.Sequence(tuple(terminals))), vocabulary)
    except GrammarError:
        return
    for _ in range(40):
        allowed = mask(matcher)
        assert allowed == {token for token in range(len(vocabulary)) if matcher.allows(token)}
        assert allowed, "a dead end"
        if not (options := sorted(allowed - vocabulary.end_tokens)):
            break
        matcher.consume(min(rng.choices(options, k=2), key=lambda token: len(vocabulary.pieces[token])))


@seeded
@given(seeds)
def test_borrowed_masks_equal_trying_each_token(seed):
    """Too long for the oracle. `allows`, which the tests above check, reads a token without any cached mask."""
    check_borrowed_masks(seed)

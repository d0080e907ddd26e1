import numpy as np
import pytest

from structgen import Grammar, Matcher, Vocabulary
from structgen.errors import GrammarError, LimitError, OptionError


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pieces": 3}, "pieces must list"),
        ({"pieces": {b"a": 0}}, "pieces must list"),
        ({"pieces": [b"a", "b"], "end_tokens": []}, r"pieces\[1\] must be bytes, not str"),
        ({"end_tokens": 1}, "end_tokens must be a list"),
        ({"end_tokens": [2]}, "end_tokens holds 2, which is no token"),
        ({"end_tokens": ["</s>"]}, "end_tokens holds '</s>'"),
        ({"special": ["<s>"]}, "special must map"),
        ({"special": {b"<s>": 1}}, "special must map"),
        ({"special": {"\ud800": 1}}, "special must map"),
        ({"special": {"<s>": -1}}, "special holds -1"),
        ({"encode": "utf-8"}, "encode must be a function"),
        ({"cache_bytes": -1}, "cache_bytes must be"),
        ({"cache_bytes": 1e6}, "cache_bytes must be"),
        ({"cache_bytes": 2**64}, "cache_bytes must be"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(OptionError, match=message):
        Vocabulary(**{"pieces": [b"a", b""], "end_tokens": [1], **arguments})


def test_an_end_token_is_no_text():
    vocabulary = Vocabulary(iter([b"a", b"</s>"]), np.array([1]))
    assert (vocabulary.pieces, vocabulary.end_tokens, len(vocabulary)) == ((b"a", b""), {1}, 2)


def test_an_empty_vocabulary_spells_only_the_empty_text():
    vocabulary = Vocabulary([], [])
    matcher = Matcher(Grammar.from_regex("a*"), vocabulary)
    matcher.fill_bitmask(vocabulary.new_bitmask())
    assert (matcher.is_accepting(), matcher.completion(), matcher.forced_tokens()) == (True, [], [])
    with pytest.raises(GrammarError, match="can be spelled"):
        Matcher(Grammar.from_regex("a"), vocabulary)


def test_too_many_tokens_are_refused():
    with pytest.raises(LimitError, match="4,194,304 tokens"):
        Vocabulary([b""] * (2**22 + 1), [])


@pytest.mark.parametrize("singles", [range(256), b"{a"])
def test_a_large_vocabulary_prepares_masks_for_json_as_far_as_it_can_spell_that(singles):
    pieces = [*(bytes([byte]) for byte in singles), *(b"%d" % number for number in range(10, 10_010))]
    vocabulary = Vocabulary(pieces, [])
    assert vocabulary.cached_bytes > Vocabulary(pieces[:300], []).cached_bytes == 0
    assert Matcher(Grammar.from_regex("a"), vocabulary).allows(pieces.index(b"a"))

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from structgen import Grammar, Matcher, Vocabulary, allowed_tokens, apply_bitmask, fill_bitmasks
from structgen.errors import OptionError

PIECES = [*(bytes([byte]) for byte in range(256)), b"true", b'":', b"12", b""]
END = len(PIECES) - 1
GRAMMARS = [Grammar.from_json_schema({"type": "object"}), Grammar.from_regex("[a-c]{3}"), Grammar.from_type(list[int])]


def mask_of(matcher):
    matcher.fill_bitmask(row := matcher.vocabulary.new_bitmask())
    return row


def wandered(vocabulary, rng):
    matcher = Matcher(rng.choice(GRAMMARS), vocabulary)
    for _ in range(rng.randrange(12)):
        matcher.consume(rng.choice(allowed_tokens(mask_of(matcher))))
    return matcher


@pytest.mark.parametrize("threads", [None, 1, 4])
@pytest.mark.parametrize("cache_bytes", [0, 60_000, 1 << 26])  # The caches may start afresh within a batch.
def test_a_batch_has_each_matchers_own_mask(threads, cache_bytes):
    rng, vocabulary = random.Random(0), Vocabulary(PIECES, [END], cache_bytes=cache_bytes)
    matchers = [wandered(vocabulary, rng) for _ in range(40)]
    fill_bitmasks(matchers, bitmask := vocabulary.new_bitmask(40), threads=threads)
    assert np.array_equal(bitmask, list(map(mask_of, matchers)))


def test_batches_may_be_filled_from_several_threads():
    vocabulary = Vocabulary(PIECES, [END], cache_bytes=60_000)

    def agrees(seed):
        rng = random.Random(seed)
        matchers = [wandered(vocabulary, rng) for _ in range(8)]
        fill_bitmasks(matchers, bitmask := vocabulary.new_bitmask(8), threads=2)
        return np.array_equal(bitmask, list(map(mask_of, matchers)))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(24)))


def test_none_allows_all_and_further_rows_are_left():
    bitmask = np.full((3, 12), 7, np.int32)
    fill_bitmasks([None, Matcher(Grammar.from_regex("\0"), Vocabulary(PIECES, [END]))], bitmask)
    assert bitmask.tolist() == [[-1] * 12, [1] + [0] * 11, [7] * 12]


def matcher():
    return Matcher(GRAMMARS[1], Vocabulary(PIECES, [END]))


@pytest.mark.parametrize(
    ("matchers", "bitmask", "message"),
    [
        (matcher(), np.zeros((1, 9), np.int32), "matchers must be a list"),
        ([None, "a"], np.zeros((2, 9), np.int32), r"matchers\[1\] must be a Matcher or None, not str"),
        ([matcher(), matcher()], np.zeros((2, 9), np.int32), r"matchers\[1\] has another Vocabulary"),
        ([None, None], np.zeros((1, 9), np.int32), "a row for each of 2 matchers, but has 1"),
        ([matcher()], np.zeros((1, 8), np.int32), "at least 9 words"),
        ([matcher()], np.zeros((1, 9)), "int32"),
        ([None, None], np.zeros((2, 18), np.int32)[:, ::2], "contiguous"),
    ],
)
def test_a_bad_batch_is_refused(matchers, bitmask, message):
    with pytest.raises(OptionError, match=message):
        fill_bitmasks(matchers, bitmask)


def test_a_batch_of_logits_is_masked_row_by_row():
    apply_bitmask(logits := np.zeros((2, 3), np.float32), np.array([[0b001], [0b110]], np.int32))
    assert np.isfinite(logits).tolist() == [[True, False, False], [False, True, True]]
    with pytest.raises(OptionError, match="2 rows, but the bitmask has 1"):
        apply_bitmask(logits, np.array([1], np.int32))


@pytest.mark.parametrize(
    ("draft", "count"),
    [([], 0), (b"ab", 2), (b"abx", 2), (b"xa", 0), ([*b"abc", END, END], 5), ([*b"ab", END], 2), ([97, -1], 1)],
)
def test_a_draft_is_allowed_up_to_its_first_masked_token(draft, count):
    unmoved = matcher()
    assert (unmoved.count_allowed(np.array(list(draft), int)), unmoved.completion()) == (count, [97, 97, 97])


def test_no_text_follows_a_drafts_end_token():
    assert Matcher(Grammar.from_regex("a+"), Vocabulary(PIECES, [END])).count_allowed([97, END, 97]) == 2

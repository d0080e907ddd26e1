import ctypes

import numpy as np
import pytest

from structgen.errors import OptionError
from structgen.masks import allowed_tokens, apply_bitmask


def random_row(words):
    rng = np.random.default_rng(words)
    row = rng.integers(-(2**31), 2**31, words, dtype=np.int32)
    return np.choose(rng.integers(0, 3, words), [row, 0, -1]).astype(np.int32)


def bits(row):
    return np.unpackbits(row.view(np.uint8), bitorder="little").astype(bool)


@pytest.mark.parametrize(("words", "size"), [(0, 5), (1, 7), (4, 128), (40, 1270), (40, 1300), (40, 33)])
def test_masked_logits_become_minus_infinity_and_others_stay(words, size):
    row, logits = random_row(words), np.arange(size, dtype=np.float32)
    allowed = np.concatenate([bits(row), np.zeros(size, bool)])[:size]
    expected = np.where(allowed, logits, -np.inf)
    apply_bitmask(logits, row)
    assert np.array_equal(logits, expected)


@pytest.mark.parametrize("words", [0, 1, 50])
def test_allowed_tokens_are_the_set_bits(words):
    row = random_row(words)
    assert np.array_equal(allowed_tokens(row), np.flatnonzero(bits(row)))


def test_logits_of_another_type_raise():
    with pytest.raises(OptionError, match="float32"):
        apply_bitmask(np.zeros(32), random_row(1))


def test_logits_that_borrow_llama_cpps_memory_are_taken():
    logits = np.ctypeslib.as_array(ctypes.cast((ctypes.c_float * 32)(), ctypes.POINTER(ctypes.c_float)), (32,))
    apply_bitmask(logits, np.array([1], np.int32))
    assert np.isfinite(logits).tolist() == [True] + [False] * 31


@pytest.mark.parametrize("row", [[1], None, np.ones(2), np.ones((2, 2), np.int32)])
def test_a_row_of_another_type_raises(row):
    with pytest.raises(OptionError, match="the row must"):
        allowed_tokens(row)
    with pytest.raises(OptionError, match="the row must"):
        apply_bitmask(np.zeros(32, np.float32), row)

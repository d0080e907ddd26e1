"""Compares a faster run with the plain one. Both must have been made with `logprobs=2`."""

import pytest

NEAR_TIE = 0.02


def assert_same(result, plain, near_tie=NEAR_TIE):
    """The same tokens, up to one where the plain run's two best were too close to call."""
    for ours, theirs in zip(result.logprobs, plain.logprobs, strict=False):
        if ours.token != theirs.token:
            assert theirs.top[0].logprob - theirs.top[1].logprob < near_tie
            return
        assert ours.logprob == pytest.approx(theirs.logprob, abs=near_tie)
    if len(result.logprobs) == len(plain.logprobs):
        assert (result.text, result.finish_reason) == (plain.text, plain.finish_reason)
    else:
        pytest.fail(f"{result.text!r} ends elsewhere than {plain.text!r}")

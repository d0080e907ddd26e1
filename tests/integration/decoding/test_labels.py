"""An output that is one of a few strings is chosen as a whole."""

import math
from typing import Literal

import numpy as np
import pytest

Topic = Literal["xa", "xb", "xc", "y"]


@pytest.fixture
def leaning(script):
    """It begins with `x` six times in ten, but no one label with that letter is as likely as `y`."""
    ids = script.vocabulary.pieces.index

    def row_after(token):
        chances = {ids(b'"'): {b"x": 0.6, b"y": 0.4}, ids(b"x"): {b"a": 0.4, b"b": 0.3, b"c": 0.3}}
        row = np.full(len(script.vocabulary), -50, dtype=np.float32)
        for piece, chance in chances.get(token, {b'"': 1}).items():
            row[ids(piece)] = math.log(chance)
        return row

    script.filter = lambda feeds, _: [row_after(it) for feed in feeds for it in feed.tokens[::-1][: feed.outputs][::-1]]
    return script


def test_the_likeliest_whole_label_wins_in_each_kind_of_call(leaning):
    assert leaning("Topic?", Topic) == "y"
    assert [result.value for result in leaning.batch(["a", "b"], Topic)] == ["y", "y"]
    assert "".join(chunk.text for chunk in leaning.stream("Topic?", Topic)) == '"y"'


def test_whoever_asks_for_each_tokens_probability_gets_them_picked_one_by_one(leaning):
    assert leaning.generate("Topic?", Topic, logprobs=1).value == "xa"

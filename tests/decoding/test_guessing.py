import pytest

from structgen.decoding.chances import Chances
from structgen.decoding.copying import Text


class Words:
    pieces = (b"I", b" saw", b" Dan", b"vers", b" in", b" Jordan", b"ia", b'"', b"Dan", b"D", b"an", b" Danvers")

    def encode_continuation(self, data):
        return [self.pieces.index(data)]


@pytest.mark.parametrize(
    ("prompt", "output", "expected"),
    [
        ([b" saw", b" Dan", b"vers", b" in"], [b'"', b"Dan"], b"vers"),
        ([b" saw", b" Danvers", b" in"], [b'"', b"D", b"an"], b"vers"),
        ([b" Dan", b"vers", b" in", b" Jordan", b"ia"], [b'"', b"Dan"], b"vers"),
        ([b"I", b" saw"], [b'"', b"Dan"], None),
        ([b"I", b" saw"], [], None),
    ],
)
def test_a_copy_goes_on_as_its_source_does_however_either_is_cut(prompt, output, expected):
    text = Text(Words())
    text.follow([Words.pieces.index(piece) for piece in prompt + output])
    copy = text.copy(0, len(prompt))
    assert (copy and Words.pieces[copy.token]) == expected


def test_chances_come_near_to_how_often_each_clue_is_right():
    chances, clues = Chances(), {1: [("often",)], 2: [("seldom",)]}
    for sampled in [1, 1, 2, 1, 1, 1, 3, 1, 1, 1] * 20:
        chances.learn(clues, sampled)
    assert chances.of(clues) == pytest.approx({1: 0.8, 2: 0.1}, abs=0.07)

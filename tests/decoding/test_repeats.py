import pytest

from structgen.decoding.rewind.repeats import Repeats


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        (b"[1, 2, 3]", []),
        (b"[1, 2, 1.0]", [()]),
        (b'{"a": [[1], [1]], "b": ["x", "y"], "c": {"d": 1, "e": 1}}', [("a",)]),
        (b"[1, 1, 1, 1, ", []),
        (b"[1, 1, 1, 1, 1, ", [()]),
        (b"[1, 1, 1, 2, 1, 1, ", []),
        (b"[1, 1, 1, 1, 12, ", []),
    ],
)
def test_an_array_is_suspect_if_it_ended_with_a_repeat_or_is_looping(text, paths):
    repeats = Repeats()
    assert [repeats.suspects(text[:end], 0) for end in range(len(text) + 1)][-1] == paths
    assert Repeats().suspects(text, 0) == paths


def test_an_array_that_ended_earlier_is_not_named_again():
    assert Repeats().suspects(b"[[1, 1], [2, 2]", len(b"[[1, 1]")) == [(1,)]


def test_a_rewound_text_is_judged_afresh():
    repeats = Repeats()
    assert repeats.suspects(b"[1, 1]", 0) == [()]
    assert repeats.suspects(b"[1, 2]", 0) == []

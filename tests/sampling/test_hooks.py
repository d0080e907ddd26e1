import numpy as np
import pytest

from structgen.errors import ProcessorError
from structgen.sampling.hooks import process

LOGITS = np.array([1, -np.inf, 2], dtype=np.float32)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        (lambda ids, scores: np.ones(3), [1, -np.inf, 1]),
        (lambda ids, scores: [0, 9, 1], [0, -np.inf, 1]),
        (lambda ids, scores: scores * 0, [0, -np.inf, 0]),
        (lambda ids, scores: scores + ids[-1], [8, -np.inf, 9]),
        (lambda ids, scores: np.array([np.inf, np.inf, 0]), [1e30, -np.inf, 0]),
    ],
)
def test_a_processor_changes_scores_but_cannot_unmask(processor, expected):
    assert process([processor], [5, 7], LOGITS) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("returned", "reason"),
    [
        (None, "returned NoneType"),
        ("abc", "returned str"),
        ([[1], [1, 2]], "returned list"),
        (np.ones((1, 3)), r"shape \(1, 3\), not \(3,\)"),
        (1.0, r"shape \(\)"),
        (np.array([0, 0, np.nan]), "NaN for token 2"),
        (np.array([-np.inf, 0, -np.inf]), "banned every token"),
    ],
)
def test_useless_scores_raise_and_name_the_processor(returned, reason):
    def culprit(ids, scores):
        return returned

    with pytest.raises(ProcessorError, match=f"culprit.*{reason}"):
        process([lambda ids, scores: scores, culprit], [0], LOGITS)

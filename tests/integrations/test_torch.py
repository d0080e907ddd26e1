import numpy as np
import pytest
import torch

from structgen.errors import OptionError
from structgen.integrations.torch import apply_bitmask, constrain

LAYOUTS = {
    "float32": lambda logits: logits,
    "bfloat16": lambda logits: logits.bfloat16(),
    "float16": lambda logits: logits.half(),
    "strided": lambda logits: logits.t().contiguous().t(),
}


def case(width):
    rng = np.random.default_rng(width)
    bitmask = np.choose(
        [[0, 1, 2, 3], [3, 0, 1, 2], [1, 1, 3, 0]], [rng.integers(-(2**31), 2**31, (3, 4)), 0, -1, ~0b10010]
    ).astype(np.int32)
    bits = np.unpackbits(bitmask.view(np.uint8), axis=1, bitorder="little").astype(bool)
    return (
        torch.tensor(rng.normal(size=(3, width))).float(),
        bitmask,
        torch.tensor(np.pad(bits, ((0, 0), (0, 99))))[:, :width],
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [70, 128, 150])
@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_masked_logits_become_minus_infinity_in_place(layout, width, convert):
    logits, bitmask, is_allowed = case(width)
    logits = LAYOUTS[layout](logits)
    expected = torch.where(is_allowed, logits, -torch.inf)
    apply_bitmask(logits, convert(bitmask))
    assert torch.equal(logits, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [70, 128, 150])
def test_only_a_row_whose_allowed_tokens_are_all_banned_gets_them_back(layout, width):
    logits, bitmask, is_allowed = case(width)
    logits[0], logits[1, ::2] = -torch.inf, -torch.inf
    logits = LAYOUTS[layout](logits)
    expected = torch.where(is_allowed, logits, -torch.inf)
    expected[0, is_allowed[0]] = -8
    constrain(logits, bitmask, -8)
    assert torch.equal(logits, expected)


def test_logits_stay_on_their_device():
    """A tensor on the meta device has no data, so any move to the CPU would raise."""
    apply_bitmask(logits := torch.empty(3, 150, device="meta"), bitmask := case(150)[1])
    constrain(logits, bitmask, 0)
    assert logits.is_meta


@pytest.mark.parametrize(
    ("logits", "bitmask", "message"),
    [
        (np.zeros(3), np.zeros(1, np.int32), "logits must be"),
        (torch.zeros(3), np.zeros(1), "bitmask must be"),
        (torch.zeros(2, 3), np.zeros(1, np.int32), r"shape \(2, 3\), but the bitmask has \(1,\)"),
    ],
)
def test_a_bad_argument_is_named(logits, bitmask, message):
    with pytest.raises(OptionError, match=message):
        apply_bitmask(logits, bitmask)

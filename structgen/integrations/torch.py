"""Masks for logits that torch holds, on any device."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from structgen._internal.extras import missing_extra
from structgen.constraints.kernel import _native
from structgen.errors import Option, OptionError

try:
    import torch
except ImportError as error:
    raise missing_extra("Masking torch's logits", "transformers") from error

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["apply_bitmask"]


def apply_bitmask(logits: Tensor, bitmask: NDArray[np.int32] | Tensor) -> None:
    """Sets the `logits` of all tokens outside `bitmask` to minus infinity, in place, on the logits' own device.

    Both are one row, or have a row for each sequence. Only the bitmask is moved, which is a bit for each token.

    >>> import torch
    >>> apply_bitmask(logits := torch.zeros(3), np.array([0b101], np.int32))
    >>> logits.tolist()
    [0.0, -inf, 0.0]
    """
    if not isinstance(logits, torch.Tensor) or not logits.is_floating_point() or not logits.ndim:
        raise OptionError(Option("logits"), " must be a row or a batch of floats in a torch tensor")
    if not isinstance(bitmask, np.ndarray | torch.Tensor) or bitmask.dtype not in (np.int32, torch.int32):
        raise OptionError(Option("bitmask"), " must be an int32 array or tensor, as new_bitmask makes")
    words = torch.as_tensor(bitmask).contiguous()
    if not words.ndim or (rows := math.prod(words.shape[:-1])) != math.prod(logits.shape[:-1]):
        raise OptionError(f"the logits have the shape {(*logits.shape,)}, but the bitmask has {(*words.shape,)}")
    if _suits_kernel(logits) and words.is_cpu:
        _native.apply_bitmask(logits.numpy(), words.numpy())
    elif rows:
        logits.masked_fill_(_forbidden(words, logits), -math.inf)


def constrain(logits: Tensor, bitmask: NDArray[np.int32], least: float) -> None:
    """Applies `bitmask` in place. Where that leaves a row no finite logit, its allowed tokens get `least`."""
    if _suits_kernel(logits):
        _native.mask_logits(logits.numpy(), bitmask, least)
    else:
        logits.masked_fill_(forbidden := _forbidden(torch.from_numpy(bitmask), logits), -math.inf)
        logits.masked_fill_(logits.amax(dim=-1, keepdim=True).isneginf() & ~forbidden, least)


def copied(logits: Tensor) -> Tensor:
    """NumPy asks for huge pages, without which a batch's copy spends most of its time on page faults."""
    return torch.from_numpy(logits.numpy().copy()) if _suits_kernel(logits) else logits.clone()


def _suits_kernel(logits: Tensor) -> bool:
    return logits.is_cpu and logits.dtype is torch.float32 and logits.is_contiguous() and not logits.requires_grad


def _forbidden(words: Tensor, logits: Tensor) -> Tensor:
    width = logits.shape[-1]
    padded = torch.nn.functional.pad(words.to(logits.device), (0, (width + 31) // 32 - words.shape[-1]))
    forbidden = (padded.unsqueeze(-1) & _bits(logits.device)) == 0
    return forbidden.flatten(-2)[..., :width].reshape(logits.shape)


@cache
def _bits(device: torch.device) -> Tensor:
    return torch.from_numpy((1 << np.arange(32, dtype=np.uint32)).view(np.int32)).to(device)

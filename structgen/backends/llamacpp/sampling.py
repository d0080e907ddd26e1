"""The sampling that a model's makers recommend, from its file's `general.sampling.*`."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from structgen.backends.llamacpp.library import logger
from structgen.backends.llamacpp.weights import Weights
from structgen.errors import OptionError
from structgen.sampling import Sampling

_FIELDS = {
    "temp": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "penalty_last_n": "repeat_last_n",
    "penalty_repeat": "repeat_penalty",
    "mirostat": "mirostat",
    "mirostat_tau": "mirostat_tau",
    "mirostat_eta": "mirostat_eta",
}
# llama.cpp's spellings of each sampler that `sequence` may leave out, in our order, and the setting that turns it off.
_SAMPLERS: dict[str, dict[str, Any]] = {
    "penalties": {"repeat_penalty": 1},
    "top[-_]?k": {"top_k": 0},
    "top[-_]?p|nucleus": {"top_p": 1},
    "min[-_]?p": {"min_p": 0},
    "temp(erature)?": {"temperature": 1},
}


def recommended_sampling(weights: Weights) -> Sampling:
    """What cannot be used is logged and left out, since the model is still good without it."""
    sampling = Sampling()
    for key, field in _FIELDS.items():
        if text := weights.metadata(f"general.sampling.{key}"):
            try:
                sampling = replace(sampling, **{field: _number(field, text)})
            except (ValueError, OptionError):
                logger.warning("%s: ignoring general.sampling.%s, which cannot be %s", weights.path, key, text)
    if (weights.metadata("general.sampling.xtc_probability") or "").strip("0."):
        logger.warning("%s: ignoring general.sampling.xtc_probability, since there is no XTC sampler", weights.path)
    names = (weights.metadata("general.sampling.sequence") or "").lower().split(";")
    listed = [sampler for name in names for sampler in _SAMPLERS if re.fullmatch(sampler, name)]
    if listed != [sampler for sampler in _SAMPLERS if sampler in listed]:
        logger.warning("%s: ignoring the order of general.sampling.sequence, since ours is fixed", weights.path)
    for sampler in _SAMPLERS.keys() - listed if listed else ():
        sampling = replace(sampling, **_SAMPLERS[sampler])
    return sampling


def _number(field: str, text: str) -> Any:
    number = float(text)
    if number < 0 and field in ("temperature", "top_k", "repeat_last_n"):  # to llama.cpp, that is 0
        return 0
    return int(number) if number.is_integer() else number

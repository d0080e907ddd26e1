"""The sampling that a model's makers recommend, from its file's `general.sampling.*`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from structgen.backends.llamacpp.library import logger
from structgen.backends.llamacpp.weights import Weights
from structgen.errors import OptionError
from structgen.sampling import Sampling
from structgen.sampling.order import ORDER, checked_order

_FIELDS = {
    "temp": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "penalty_last_n": "repeat_last_n",
    "penalty_repeat": "repeat_penalty",
    "xtc_probability": "xtc_probability",
    "xtc_threshold": "xtc_threshold",
    "mirostat": "mirostat",
    "mirostat_tau": "mirostat_tau",
    "mirostat_eta": "mirostat_eta",
}
# The settings that turn off a sampler which `sequence` leaves out. The others are off unless the user sets them.
_OFF: dict[str, dict[str, Any]] = {
    "penalties": {"repeat_penalty": 1},
    "top_k": {"top_k": 0},
    "top_p": {"top_p": 1},
    "min_p": {"min_p": 0},
    "xtc": {"xtc_probability": 0},
    "temperature": {"temperature": 1},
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
    if text := weights.metadata("general.sampling.sequence"):
        try:
            sampling = _in_order(sampling, checked_order(text.strip(";").split(";")))
        except OptionError:
            logger.warning("%s: ignoring general.sampling.sequence, which cannot be %s", weights.path, text)
    return sampling


def _in_order(sampling: Sampling, listed: tuple[str, ...]) -> Sampling:
    """A sampler that is not listed keeps its usual place, so that a user who sets it is not ignored."""
    for name in _OFF.keys() - listed:
        sampling = replace(sampling, **_OFF[name])
    names = iter(listed)
    return replace(sampling, samplers=[next(names) if name in listed else name for name in ORDER])


def _number(field: str, text: str) -> Any:
    number = float(text)
    if number < 0 and field in ("temperature", "top_k", "repeat_last_n"):  # to llama.cpp, that is 0
        return 0
    return int(number) if number.is_integer() else number

"""From logits to a token, and from tokens to a stop. `samplers` holds the plain functions."""

from structgen.sampling.hooks import Criterion, Processor
from structgen.sampling.sampler import History, Sampler
from structgen.sampling.settings import GREEDY, Sampling, offset_seed, with_defaults
from structgen.sampling.stops import Stop, Stops, StopScanner

__all__ = [
    "GREEDY",
    "Criterion",
    "History",
    "Processor",
    "Sampler",
    "Sampling",
    "Stop",
    "StopScanner",
    "Stops",
    "offset_seed",
    "with_defaults",
]

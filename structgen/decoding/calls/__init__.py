"""Requests with tools: the turn is written under one grammar, and each call is checked before anyone sees it."""

from structgen.decoding.calls.generation import CallingGeneration
from structgen.decoding.calls.opinions import Opinions

__all__ = ["CallingGeneration", "Opinions"]

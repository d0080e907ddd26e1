"""Typed records from texts, with values that are copied and not invented, their places, and their confidence."""

from structgen.extraction.extractor import Extractor, small_vocabulary
from structgen.extraction.learning import Learned
from structgen.extraction.marks import Free, Verbatim
from structgen.extraction.options import ExtractOptions
from structgen.extraction.result import Alternative, Extraction

__all__ = [
    "Alternative",
    "ExtractOptions",
    "Extraction",
    "Extractor",
    "Free",
    "Learned",
    "Verbatim",
    "small_vocabulary",
]

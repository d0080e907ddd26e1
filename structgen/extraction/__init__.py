"""Typed records from texts, with values that are copied and not invented, their places, and their confidence.

`template` compiles a schema once, with a blank for each value that must come from the text, and `planning` gives each
field a form. `structgen.candidates` finds a text's typed values, `questions` has the model score them, and `validation`
makes one valid record of the scores. `confidence` weighs it, or `learning` if there are examples. Where questions
cannot serve, the model writes the whole record in `writing`.
"""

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

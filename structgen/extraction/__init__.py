"""Typed records from texts, with values that are copied and not invented, their places, and their confidence."""

from structgen.extraction.extractor import Extractor, for_extraction
from structgen.extraction.options import ExtractOptions
from structgen.extraction.result import Extraction
from structgen.schema.verbatim import Verbatim

__all__ = ["ExtractOptions", "Extraction", "Extractor", "Verbatim", "for_extraction"]

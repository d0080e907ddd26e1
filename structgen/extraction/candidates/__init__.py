"""Every typed value that a text holds, with its span and its parsed form. No model is involved."""

from structgen.extraction.candidates.candidate import Candidate, Kind
from structgen.extraction.candidates.conventions import check_locale
from structgen.extraction.candidates.finder import Finder

__all__ = ["Candidate", "Finder", "Kind", "check_locale"]

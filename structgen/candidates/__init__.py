"""Every typed value that a text holds, with its span and its parsed form. No model is involved."""

from structgen.candidates.conventions import check_locale
from structgen.candidates.finder import Finder
from structgen.candidates.reading import Kind, Reading

__all__ = ["Finder", "Kind", "Reading", "check_locale"]

"""Make local language models produce exactly the output you ask for."""

from structgen.errors import StructgenError
from structgen.grammar import Grammar
from structgen.matching import Matcher, Vocabulary

__all__ = ["Grammar", "Matcher", "StructgenError", "Vocabulary"]

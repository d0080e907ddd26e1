"""Token masks: a grammar, read one token at a time against a vocabulary."""

from structgen.matching.bitmask import allowed_tokens, apply_bitmask
from structgen.matching.matcher import Matcher
from structgen.matching.vocabulary import Vocabulary, vocabulary_of

__all__ = ["Matcher", "Vocabulary", "allowed_tokens", "apply_bitmask", "vocabulary_of"]

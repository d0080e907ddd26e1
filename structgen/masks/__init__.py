"""Token masks: a grammar, read one token at a time against a vocabulary."""

from structgen.masks.bitmask import allowed_tokens, apply_bitmask, fill_bitmasks
from structgen.masks.matcher import Matcher
from structgen.masks.tokenizer import Tokenizer
from structgen.masks.vocabulary import Vocabulary, vocabulary_of

__all__ = ["Matcher", "Tokenizer", "Vocabulary", "allowed_tokens", "apply_bitmask", "fill_bitmasks", "vocabulary_of"]

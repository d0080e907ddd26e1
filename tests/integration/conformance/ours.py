"""structgen's matcher, answering as `Stock.walk` does."""

from structgen.masks import Matcher, allowed_tokens
from tests.integration.conformance.stock import END, Walk


def walk_tokens(grammar, vocabulary, tokens):
    matcher = Matcher(grammar, vocabulary)
    verdict = None
    for token in tokens:
        if not matcher.allows(token):
            verdict = "rejected"
            break
        matcher.consume(token)
    row = vocabulary.new_bitmask()
    matcher.fill_bitmask(row)
    mask = frozenset(allowed_tokens(row).tolist())
    return Walk(verdict or ("accepted" if END in mask else "incomplete"), mask)

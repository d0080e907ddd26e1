"""A number, a boolean or a string that is the whole output is asked for as the one field of an object.

Told to answer in JSON, a model wants to open an object. With that masked, its next token is a guess: for 2 + 2 it
writes 0. So the prompt opens the object for it, and the brace with which it then closes it ends the output.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from structgen.masks import Tokenizer
from structgen.requests import Request
from structgen.requests.describing import bare_types, describe

LEAD = '{"answer":'
GAP = " "  # The model writes it, since it may be one token with what follows.


def as_field(request: Request) -> Request | None:
    """`request` with the object described, or `None` if it is asked as it is.

    Biases, processors and criteria are written for the tokens of the value alone, and the gap would change those.
    """
    it, schema = request.settings, request.grammar.schema
    is_steered = it.is_watched or it.sampling.logit_bias
    if (
        it.raw
        or it.tools
        or it.continue_final_message
        or is_steered
        or not (request.instructions and bare_types(schema))
    ):
        return None
    wrapper = {"type": "object", "properties": {"answer": schema}, "required": ["answer"]}
    return replace(request, instructions=describe(wrapper))


def endings(tokenizer: Tokenizer) -> list[tuple[int, int]]:
    """Each token that closes the object, with the one that ends the value alone in the same way."""
    pairs = []
    for last, brace in product((b"", b'"', b'."'), (b"}", b" }", b"}\n")):
        wanted = tokenizer.encode_continuation(last + brace)
        allowed = tokenizer.encode_continuation(last) if last else sorted(tokenizer.end_tokens)[:1]
        if len(wanted) == len(allowed) == 1:
            pairs.append((wanted[0], allowed[0]))
    return pairs

"""Random texts that the masks allow, one byte at a time."""

import math

from structgen.masks import Matcher, Vocabulary, allowed_tokens

END = 256
BYTES = Vocabulary([*(bytes([byte]) for byte in range(END)), b""], [END])
# A uniform draw would hardly ever leave a string, or reach the edge of a range.
POOLS = [range(END), range(33, 127), b'"\\,:]}', b'",:[{', b"0123456789.-", b"9", b"0", b"abcx"]


def walk(grammar, chance, length, longest=math.inf):
    """Up to `length` random bytes, and then the matcher's own way to the end. A dead end fails an assertion.

    `None` if that way takes over `longest` bytes.
    """
    matcher, row, text = Matcher(grammar, BYTES), BYTES.new_bitmask(), bytearray()
    pools = [set(chance.choice(POOLS)) for _ in range(4)]
    while len(text) < length:
        matcher.fill_bitmask(row)
        allowed = allowed_tokens(row).tolist()
        assert allowed, f"a dead end after {text}"
        if allowed == [END]:
            break
        pool = chance.choice(pools)
        visible = [byte for byte in allowed if byte not in (END, 9, 10, 13, 32)]
        favoured = [byte for byte in allowed if byte in pool]
        text.append(chance.choice(favoured or visible or [byte for byte in allowed if byte != END]))
        matcher.consume(text[-1])
    if len(ending := matcher.completion()) > longest:
        return None
    for byte in ending:
        matcher.consume(byte)
        text.append(byte)
    assert matcher.is_accepting(), f"a dead end after {text}"
    return text.decode()

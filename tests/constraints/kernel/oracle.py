"""A slow recogniser that follows the definition of each node, and shares nothing with the kernel.

It works on sets of whole texts. `language` gives every text of a grammar up to a length. `prefixes` cuts each text of
the grammar, however long, at that length, so it also says which beginnings can be finished. `matches` judges one text,
which may be much longer.
"""

from functools import reduce
from itertools import combinations, permutations
from operator import and_, or_

from structgen.constraints import ir

# Intersections and differences cannot be cut, so their operands are listed in full. They must be this short.
LONGEST_OPERAND = 8


def language(root, length):
    return {text for text in prefixes(root, length + 1) if len(text) <= length}


def prefixes(root, length):
    """`text[:length]` for each text that `root` matches."""
    nodes = list(ir.walk(root))
    texts = dict.fromkeys(nodes, frozenset())
    while True:
        before = dict(texts)
        for node in nodes:
            texts[node] = frozenset(_texts(node, texts, length))
        if texts == before:
            return texts[root]


def _texts(node, known, length):
    def join(*parts):
        whole = {""}
        for part in parts:
            full = {text for text in whole if len(text) == length} if part else set()
            whole = full | {(left + right)[:length] for left in whole - full for right in part}
        return whole

    match node:
        case ir.Literal(text):
            return {text[:length]}
        case ir.Chars(ranges):
            return {chr(code) for low, high in ranges for code in range(low, high + 1)}
        case ir.Rule(_, body):
            return known[body]
        case ir.Sequence(items):
            return join(*(known[item] for item in items))
        case ir.Alternation(options):
            return {text for option in options for text in known[option]}
        case ir.Repeat(item, least, most):
            found, texts = set(), {""}
            for count in range((least + length if most is None else most) + 1):
                found |= texts if count >= least else set()
                texts = join(texts, known[item])
            return found
        case ir.Intersection(items):
            shared = set.intersection(*(language(item, LONGEST_OPERAND) for item in items))
            return {text[:length] for text in shared}
        case ir.Difference(keep, drop):
            return {text[:length] for text in language(keep, LONGEST_OPERAND) - language(drop, LONGEST_OPERAND)}
        case ir.Automaton(edges, accepting):
            reached = [{""}] + [set() for _ in edges[1:]]
            for _ in range(length + len(edges)):
                for state, leaving in enumerate(edges):
                    for label, target in leaving:
                        reached[target] = reached[target] | join(reached[state], known[label])
            return {text for state in accepting for text in reached[state]}
        case ir.Members():
            found = set()
            for entries in _lists(node, length):
                parts = [known[part] for entry in entries for part in (node.separator, entry)]
                found |= join(*parts[1:])
            return found


def _lists(node, length):
    """Every list of entries that a Members node allows, with enough extras to fill `length`."""
    indices = range(len(node.members))
    for chosen in (subset for size in range(len(indices) + 1) for subset in combinations(indices, size)):
        if not node.required <= set(chosen):
            continue
        for total in range(
            max(node.least, len(chosen)), (len(chosen) + node.least + length if node.most is None else node.most) + 1
        ):
            for places in [range(len(chosen))] if node.ordered else permutations(range(total), len(chosen)):
                placed = dict(zip(places, chosen, strict=True))
                yield [node.members[placed[place]] if place in placed else node.extra for place in range(total)]


def matches(root, text):
    """For each node and each place in `text`, finds the places where a match from there can end, as an int's bits."""
    nodes, places = list(ir.walk(root)), range(len(text) + 1)
    ends = {node: [0 for _ in places] for node in nodes}
    while True:
        before = dict(ends)
        for node in nodes:
            ends[node] = [_ends(node, ends, text, start) for start in places]
        if ends == before:
            return bool(ends[root][0] >> len(text))


def _ends(node, known, text, start):
    def after(part, places):
        found = 0
        while places:
            place = places.bit_length() - 1
            found, places = found | known[part][place], places ^ 1 << place
        return found

    here, found = 1 << start, 0
    match node:
        case ir.Literal(literal):
            return here << len(literal) if text.startswith(literal, start) else 0
        case ir.Chars(ranges):
            return here << 1 if text[start:] and any(low <= ord(text[start]) <= high for low, high in ranges) else 0
        case ir.Rule(_, body):
            return after(body, here)
        case ir.Sequence(items):
            return reduce(lambda places, item: after(item, places), items, here)
        case ir.Alternation(options):
            return reduce(or_, (after(option, here) for option in options), 0)
        case ir.Intersection(items):
            return reduce(and_, (after(item, here) for item in items))
        case ir.Difference(keep, drop):
            return after(keep, here) & ~after(drop, here)
        case ir.Repeat(item, least, most):
            for count in range((least + len(text) if most is None else most) + 1):
                if count >= least:
                    here &= ~found  # A place that was reached in fewer rounds has more of them left.
                    found |= here
                if not (here := after(item, here)):
                    break
        case ir.Automaton(edges, accepting):
            reached = {0: here}
            while reached:
                found = reduce(or_, (reached.get(state, 0) for state in accepting), found)
                reached = _merged((to, after(label, at)) for state, at in reached.items() for label, to in edges[state])
        case ir.Members(members, required, extra, separator, ordered, least, most):
            # The key is the set of indices used, and the extra's index follows the members'.
            reached, count = {frozenset(): here}, 0
            while reached and (most is None or count <= most):
                if count >= least:
                    found = reduce(or_, (at for used, at in reached.items() if required <= used), found)
                reached = _merged(
                    (used | {index}, after(entry, after(separator, at) if count else at))
                    for used, at in reached.items()
                    for index, entry in enumerate((*members, extra))
                    if index == len(members) or (index > max(used, default=-1) if ordered else index not in used)
                )
                count += 1
    return found


def _merged(pairs):
    merged = {}
    for key, places in pairs:
        if places:
            merged[key] = merged.get(key, 0) | places
    return merged

"""Free text in which triggers open tags."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from structgen._internal.arguments import shown
from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, repeat, sequence
from structgen.constraints.ir.binding import marker, marker_across, other_token
from structgen.constraints.tags.fields import TagField
from structgen.constraints.tags.free_text import FreeText, read_words


class Tag(NamedTuple):
    """`rest` is the content and the end."""

    begin: TagField
    rest: Node


def triggered(field: TagField, tags: list[Tag], excluded: Sequence[str]) -> Node:
    """Free text and `tags`, as the triggers and the flags of `field` have them."""
    triggers = field["triggers"].items()
    groups: dict[str, list[Tag]] = {word: [] for word in read_words(triggers)}
    sizes = sorted(set(map(len, groups)))
    for one in tags:
        begin = one.begin.text()
        if len(found := [begin[:size] for size in sizes if size <= len(begin) and begin[:size] in groups]) != 1:
            several = " and ".join(map(shown, found)) or "none"
            raise one.begin.error(f"this must start with exactly one of the triggers, but starts with {several}")
        groups[found[0]].append(one)
    if idle := [trigger for trigger in triggers if not groups[trigger.value]]:
        raise idle[0].error("no tag begins with this trigger")
    opened = [(word, _opened_by(word, group)) for word, group in groups.items()]

    def text_and_tags(loops: bool) -> Node:
        free = FreeText(triggers, excluded)
        return dispatching(free.whole, after_text(free, opened), loops)

    return with_tags(field, alternation(node for _, node in opened), text_and_tags)


def _opened_by(trigger: str, tags: list[Tag]) -> Node:
    """The trigger is shared, so that the parser does not look for each tag at each character of free text."""
    cut = len(trigger)
    shared = sequence((marker(trigger), alternation(sequence((marker(b.value[cut:]), rest)) for b, rest in tags)))
    across = (sequence((marker_across(begin.value, cut), rest)) for begin, rest in tags)
    return ir.Rule("tag", alternation((shared, *across)))


def with_tags(field: TagField, first: Node, text_and_tags: Callable[[bool], Node]) -> Node:
    """A tag that is required comes first, with no text before it."""
    is_required, is_single = field["at_least_one"].flag(), field["stop_after_first"].flag()
    if is_required and is_single:
        return first
    return sequence((first if is_required else ir.EMPTY, text_and_tags(not is_single)))


def dispatching(free: Node, text_and_tag: Node, loops: bool) -> Node:
    """Unless it `loops`, the first tag ends the text."""
    return sequence((repeat(text_and_tag), free)) if loops else alternation((free, text_and_tag))


def after_text(free: FreeText, opened: list[tuple[str, Node]]) -> Node:
    """Free text and then any of the `opened` nodes, each of which begins with its trigger."""
    following = defaultdict(list)
    for trigger, node in opened:
        following[free.before(trigger)].append(node)
    return alternation(sequence((text, alternation(nodes))) for text, nodes in following.items())


def free_tokens(triggers: list[TagField], excluded: list[int | str]) -> Node:
    forbidden = set(excluded)
    if clash := [trigger for trigger in triggers if trigger.token() in forbidden]:
        raise clash[0].error("this trigger could never be written, since it is excluded too")
    return repeat(other_token([*(trigger.value for trigger in triggers), *excluded]))

"""Ranges and multiples of numbers without a sign, as strings of digits."""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from functools import cache, lru_cache

from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, optional, ranges, repeat, sequence
from structgen.constraints.schema.shapes.numbers import Exact, places

DIGIT = ir.Chars(((ord("0"), ord("9")),))
ZERO, POINT = ir.Literal("0"), ir.Literal(".")
MOST_RESIDUES = 4096
_LONGEST_MODULUS = 32  # In bits.


@cache
def _digit(low: int, high: int) -> Node:
    if low >= high:
        return ir.Literal(str(low)) if low == high else ir.NOTHING
    return DIGIT if high - low == 9 else ir.Chars(((ord("0") + low, ord("0") + high),))


@lru_cache(maxsize=64)
def _any(count: int) -> Node:
    return repeat(DIGIT, count, count)


@lru_cache(maxsize=1024)
def naturals(low: int, high: int) -> Node:
    """The integers from `low` to `high`, without leading zeros."""
    if low > high:
        return ir.NOTHING
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _between(first, last)
    shortest = len(first) + (first.rstrip("0") not in ("", "1"))
    longest = len(last) - (last.strip("9") != "")
    return alternation(
        (
            ZERO if low == 0 else _between(first, "9" * len(first)) if shortest > len(first) else ir.NOTHING,
            sequence((_digit(1, 9), repeat(DIGIT, shortest - 1, longest - 1))),
            _between("1".ljust(len(last), "0"), last) if longest < len(last) else ir.NOTHING,
        )
    )


def _between(low: str, high: str) -> Node:
    """The digit strings from `low` to `high`, which have the same length."""
    shared = next((index for index, pair in enumerate(zip(low, high, strict=True)) if pair[0] != pair[1]), None)
    if shared is None:
        return ir.Literal(low)
    first, last = int(low[shared]), int(high[shared])
    above, below = _beyond(low[shared + 1 :], up=True), _beyond(high[shared + 1 :], up=False)
    options = (
        ir.NOTHING if above is None else sequence((_digit(first, first), above)),
        sequence((_digit(first + (above is not None), last - (below is not None)), _any(len(low) - shared - 1))),
        ir.NOTHING if below is None else sequence((_digit(last, last), below)),
    )
    return sequence((ir.Literal(low[:shared]) if shared else ir.EMPTY, alternation(options)))


def _beyond(bound: str, *, up: bool) -> Node | None:
    """The digit strings as long as `bound` that are at least, or at most, `bound`. None if that is all of them."""
    node = None
    for after, digit in enumerate(map(int, reversed(bound))):
        if node is not None:
            others = _digit(digit + 1, 9) if up else _digit(0, digit - 1)
            node = alternation((sequence((_digit(digit, digit), node)), sequence((others, _any(after)))))
        elif digit != (0 if up else 9):
            node = sequence((_digit(digit, 9) if up else _digit(0, digit), _any(after)))
    return node


def decimals(low: Exact, high: Exact, room: int | None, *, point: bool = True) -> Node:
    """The numbers from `low` to `high` with up to `room` digits after the point. Without `point`, it is optional."""
    if low > high:
        return ir.NOTHING
    (first, above), (last, highest) = _split(low), _split(high)
    below = None if len(highest) == room and not highest.strip("9") else highest

    def group(start: int, end: int, least: str, most: str | None) -> Node:
        fraction = sequence((POINT, _fraction(least, most, room)))
        return sequence((naturals(start, end), fraction if point or least else optional(fraction)))

    if first == last:
        return group(first, last, above, below)
    return alternation(
        (
            group(first, first, above, None) if above else ir.NOTHING,
            group(first + bool(above), last - (below is not None), "", None),
            ir.NOTHING if below is None else group(last, last, "", below),
        )
    )


def _split(value: Exact) -> tuple[int, str]:
    count = places(value)
    whole, rest = divmod(int(value * 10**count), 10**count)
    return whole, str(rest).zfill(count) if count else ""


def _fraction(low: str, high: str | None, room: int | None) -> Node:
    """The digits after the point of the numbers from 0.`low` to 0.`high`. Neither ends in 0, and both fit in `room`."""

    def run(item: Node, depth: int) -> Node:
        return repeat(item, int(depth == 0), None if room is None else room - depth)

    def step(depth: int, *options: tuple[Node, Node], may_stop: bool) -> Node:
        node = alternation(map(sequence, options))
        return optional(node) if may_stop and depth else node

    def beyond(start: int, bound: str, *, up: bool) -> Node:
        node = run(DIGIT if up else ZERO, max(start, len(bound)))
        for depth in reversed(range(start, len(bound))):
            digit = int(bound[depth])
            others = _digit(digit + 1, 9) if up else _digit(0, digit - 1)
            node = step(depth, (_digit(digit, digit), node), (others, run(DIGIT, depth + 1)), may_stop=not up)
        return node

    if high is None:
        return beyond(0, low, up=True)
    shared = next((index for index, digit in enumerate(low) if digit != high[index]), len(low))
    prefix = ir.Literal(low[:shared]) if shared else ir.EMPTY
    if shared == len(low):
        return sequence((prefix, beyond(shared, high, up=False)))
    first, last = int(low[shared]), int(high[shared])
    fork = step(
        shared,
        (_digit(first, first), beyond(shared + 1, low, up=True)),
        (_digit(first + 1, last - 1), run(DIGIT, shared + 1)),
        (_digit(last, last), beyond(shared + 1, high, up=False)),
        may_stop=False,
    )
    return sequence((prefix, fork))


def multiples(factor: Exact) -> Node | None:
    """Among numerals without a sign or an exponent, the multiples of `factor`. None if that takes too many states."""
    count = places(factor)
    modulus = int(factor * 10**count)
    if count:
        return _residues(modulus, count)
    zeros = len(str(modulus)) - len(str(modulus).rstrip("0"))
    head = _whole_residues(modulus // 10**zeros)
    only_zeros = optional(sequence((POINT, repeat(ZERO, 1))))
    return head and sequence((alternation((ZERO, sequence((head, ir.Literal("0" * zeros))))), only_zeros))


def _whole_residues(modulus: int) -> Node | None:
    """A state is the fewest digits that can complete a multiple, and the least number that they can spell.

    That is far fewer states than remainders where the modulus has many twos or fives, as a size in bytes does.
    """

    def state_of(rest: int) -> tuple[int, int]:
        count = next(count for count in itertools.count() if -rest * 10**count % modulus < 10**count)
        return count, -rest * 10**count % modulus

    if modulus.bit_length() > _LONGEST_MODULUS or modulus // math.gcd(modulus, 10**_LONGEST_MODULUS) > MOST_RESIDUES:
        return None
    states, rests, edges = {state_of(0): 0}, [0], []
    for rest in rests:
        labels: dict[int, str] = {}
        for digit in range(10):
            target = states.setdefault(state_of(after := (rest * 10 + digit) % modulus), len(states))
            rests += [after] * (target == len(rests))
            labels[target] = labels.get(target, "") + str(digit)
        if len(rests) > MOST_RESIDUES:
            return None
        edges.append(tuple((_label(text), to) for to, text in labels.items()))
    return ir.Automaton(tuple(edges), frozenset({0}))


def _residues(modulus: int, count: int) -> Node | None:
    """A state is how many digits follow the point so far (None before it), and the remainder of all digits read."""
    if modulus * (count + 2) > MOST_RESIDUES:
        return None
    phases: list[int | None] = [None, *range(count + 1)]
    states = {(phase, rest): index * modulus + rest for index, phase in enumerate(phases) for rest in range(modulus)}
    edges = []
    for phase, rest in states:
        labels: dict[int, str] = {}
        if phase == count:
            labels[states[phase, rest]] = "0"
        else:
            for digit in range(10):
                target = states[None if phase is None else phase + 1, (rest * 10 + digit) % modulus]
                labels[target] = labels.get(target, "") + str(digit)
        if phase is None:
            labels[states[0, rest]] = "."
        edges.append(tuple((_label(text), to) for to, text in labels.items()))
    accepting = (index for (phase, rest), index in states.items() if rest * 10 ** (count - (phase or 0)) % modulus == 0)
    return ir.Automaton(tuple(edges), frozenset(accepting))


@cache
def _label(characters: str) -> Node:
    return ir.Chars(ranges.of(characters))


@lru_cache(maxsize=64)
def power_of_ten(exponent: int) -> Exact:
    return int(10**exponent) if exponent >= 0 else Fraction(1, 10**-exponent)

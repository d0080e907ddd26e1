"""`structgen sample`: see what a constraint allows, without a model."""

from __future__ import annotations

import itertools
import json
from typing import Annotated

from structgen.cli.constraint import ConstraintFlags, Source
from structgen.cli.declaring import integer, option, with_flags
from structgen.cli.text_files import show
from structgen.masks.sample import samples

_DEFAULTS = {"strict": False, "whitespace": "spaced"}


@with_flags(_DEFAULTS)
def sample(
    *,
    source: Source = None,
    count: Annotated[int, integer("How many texts to print.", "--count", "-n", default=5, min=0)] = 5,
    seed: Annotated[int | None, integer("Draw the same each time.", "--seed", "-s")] = None,
    as_json: Annotated[bool, option("Print each text as a JSON string, on one line.", "--json")] = False,
    constraint: ConstraintFlags,
) -> None:
    r"""Print random texts that a constraint allows. No model is needed.

    Each one passes validation. They favour short texts and plain words, and are not a uniform draw.

    Examples:
      structgen sample invoice --count 3
      structgen sample --regex '[a-z]+@[a-z]+\.org' --seed 1
    """
    document = constraint.read(source)
    grammar = document.compile(**_DEFAULTS)
    with document.naming_errors():
        for text in itertools.islice(samples(grammar, seed=seed), count):
            show(json.dumps(text) if as_json else text)

"""`structgen sample`: see what a constraint allows, without a model."""

from __future__ import annotations

import itertools
import json
from typing import Annotated

import typer

from structgen.cli.constraint import Constraint, Source, takes_constraint
from structgen.cli.text_files import show
from structgen.matching.sample import samples


@takes_constraint
def sample(
    constraint: Constraint,
    source: Source = None,
    count: Annotated[int, typer.Option("--count", "-n", min=0, help="How many texts to print.")] = 5,
    seed: Annotated[int | None, typer.Option("--seed", "-s", help="Print the same texts each time.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each text as a JSON string, on one line.")] = False,
) -> None:
    """Print random texts that a constraint allows."""
    document = constraint.read(source)
    grammar = document.compile(strict=False, whitespace="spaced")
    with document.naming_errors():
        for text in itertools.islice(samples(grammar, seed=seed), count):
            show(json.dumps(text) if as_json else text)

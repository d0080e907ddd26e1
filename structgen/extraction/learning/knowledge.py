"""All that is learned from a set of examples, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field

from structgen.extraction.learning.blending import Evidence
from structgen.extraction.learning.rankers import Ranker
from structgen.retrieval.similarity import TextIndex


@dataclass
class Knowledge:
    """The keys are the names of routes. `alone` weighs a ranker's evidence, and `blends` that with the model's.

    `counts` says how many examples have each value. Unless it `is_fitted`, they were too few to fit the blends to.
    If the rankers `can_guide`, they know where in a long document the model should look. Every prompt may show the
    examples whose numbers are `shared`.
    """

    index: TextIndex
    rankers: dict[str, Ranker] = field(default_factory=dict)
    alone: dict[str, Evidence] = field(default_factory=dict)
    blends: dict[str, Evidence] = field(default_factory=dict)
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    is_fitted: bool = False
    can_guide: bool = False
    shared: list[int] = field(default_factory=list)

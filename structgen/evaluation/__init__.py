"""How well extraction does on labelled documents. These are the parts of what `structgen.evaluate` returns."""

from structgen.evaluation.results import (
    Acceptance,
    ConfidenceBand,
    Cutoff,
    Estimate,
    Excerpt,
    FieldScore,
    Mistake,
    Scorecard,
)

__all__ = ["Acceptance", "ConfidenceBand", "Cutoff", "Estimate", "Excerpt", "FieldScore", "Mistake", "Scorecard"]

"""What the examples have to say about one document: what to show the model, where it should look, and what is right."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from structgen.extraction.chunks import around
from structgen.extraction.confidence import calibrate
from structgen.extraction.forms import Field
from structgen.extraction.learning.blending import probabilities
from structgen.extraction.learning.choosing import choose_items, choose_value
from structgen.extraction.learning.decisions import Decision, RankedField, decisions
from structgen.extraction.learning.knowledge import Knowledge
from structgen.extraction.learning.priors import AS_IT_IS
from structgen.extraction.learning.surveys import Survey
from structgen.extraction.routes import Route, fields_by_route
from structgen.extraction.values import RecordDraft, Span

WORTH_READING = 0.04  # the ranker's probability for a value

_FAMILIAR = 0.5  # similarity
_WHOLE = 2500  # characters. A shorter text is read whole.
_AROUND = 200  # characters on either side of a value


class Advice:
    def __init__(
        self, survey: Survey, record: Field | None, knowledge: Knowledge, ranked: Mapping[Route, RankedField]
    ) -> None:
        self.survey, self.ranked, self._record, self._knowledge = survey, ranked, record, knowledge

    @property
    def is_familiar(self) -> bool:
        return any(near >= _FAMILIAR for _, near in self.survey.neighbours[:1])

    def stretches(self) -> list[Span]:
        """The parts of a long document around its likely values, or none if the model should read it as usual."""
        text = self.survey.text
        if not self._knowledge.can_guide or len(text) <= _WHOLE:
            return []
        likely: list[Span] = []
        for decision in (field.decision() for field in self.ranked.values()):
            shares = probabilities(decision.table, self._knowledge.alone[decision.name], rivals=decision.rivals)
            worth = (places for places, share in zip(decision.values, shares, strict=True) if share >= WORTH_READING)
            likely += [min(spans) for places in worth if (spans := [it.span for it in places if it.span])]
        return around(text, likely or [(0, _AROUND)], _AROUND)

    def decisions(self, draft: RecordDraft) -> list[Decision]:
        calibrate(draft, fields_by_route(self._record))
        return [*decisions(draft, self._record, {} if draft.is_other_kind else self.ranked, self.survey.text)]

    def weigh(self, draft: RecordDraft) -> None:
        """Gives each field its likeliest value, and each value its probability."""
        lists = []
        for decision in self.decisions(draft):
            weights = self._knowledge.blends.get(decision.name, AS_IT_IS)
            shares = probabilities(decision.table, weights, rivals=decision.rivals)
            if not self._knowledge.is_fitted:  # Nothing has shown how to read words that can be read in two ways.
                shares = np.minimum(shares, [places[0].most for places in decision.values])
            if decision.leaf:
                choose_value(decision, decision.leaf, shares)
            else:
                lists.append((decision, shares))
        if self._record:
            choose_items(lists, draft, dict(self._record.members()))

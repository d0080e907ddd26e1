"""Made-up delivery notes with their labels, and examples prepared as learning prepares them."""

import json
import random

from structgen._internal.slow_steps import SlowStep
from structgen.candidates import Finder
from structgen.constraints.outputs import compile_output
from structgen.extraction.examples.example import Example
from structgen.extraction.learning.advice import Advice
from structgen.extraction.learning.decisions import RankedField
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.knowledge import Knowledge
from structgen.extraction.learning.learner import Learner
from structgen.extraction.learning.surveys import Corpus, Survey
from structgen.extraction.passage import Passage
from structgen.extraction.planning import plan
from structgen.extraction.routes import fields_by_route, route_name
from structgen.extraction.template import template_of
from structgen.retrieval.similarity import TextIndex
from tests.extraction.passages import BYTES, MAYBE, NUMBER, record

NOTE = record(
    carrier=MAYBE, weight=NUMBER, day=MAYBE | {"format": "date"}, seals={"type": "array", "items": {"type": "string"}}
)


def note(seed):
    """Only the examples can tell that `weight` is the tare, and that `carrier` is the second name."""
    pick = random.Random(seed)
    sender, carrier, *seals = (
        "".join(pick.choices("bdklmnrstv", k=3)).title() + pick.choice(["ia", "on"]) for _ in "1234"
    )
    gross, tare, day, month = pick.randint(500, 900), pick.randint(20, 400), pick.randint(1, 12), pick.randint(1, 12)
    seals = seals[: seed % 3]
    lines = [
        f"From {sender} Works",
        f"Via {carrier} Lines",
        f"Gross {gross}",
        f"Tare {tare}",
        *(f"Seal: {it}" for it in seals),
    ]
    pick.shuffle(lines)
    text = "\n".join(["Delivery note", *lines, f"Loaded {day:02}/{month:02}/2026"])
    return text, {"carrier": f"{carrier} Lines", "weight": tare, "day": f"2026-{month:02}-{day:02}", "seals": seals}


class Taught:
    """What is learned from `pairs` without a model."""

    def __init__(self, schema, pairs, *, by_meaning=False):
        grammar = compile_output(schema)
        template = template_of(grammar, True)
        self.record = plan(template, grammar)
        examples = [Example(text, json.dumps(value), f"row {number}") for number, (text, value) in enumerate(pairs)]
        self.knowledge = Knowledge(TextIndex.of([text for text, _ in pairs], by_meaning=by_meaning))
        self.corpus = Corpus(
            examples,
            self.knowledge.index,
            self.knowledge.counts,
            fields_by_route(self.record),
            lambda text: Passage(text, (0, len(text)), Finder(text), template, BYTES),
        )
        self.corpus.count()
        Learner(self.corpus, self.record, self.knowledge, print).learn(None, SlowStep("Learning"))

    def advice(self, text):
        survey, rankers = Survey(self.corpus, text), self.knowledge.rankers
        routes = [route for route in self.corpus.fields if route_name(route) in rankers]
        ranked = {route: RankedField(Describer(survey, route), rankers[route_name(route)]) for route in routes}
        return Advice(survey, self.record, self.knowledge, ranked)

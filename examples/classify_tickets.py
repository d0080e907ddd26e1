"""Routes support tickets by their topic, and sends the doubtful ones to a person."""

from typing import Literal

from pydantic import BaseModel

import structgen


class Ticket(BaseModel):
    topic: Literal["billing", "shipping", "technical"]


EXAMPLES = [
    ("The app freezes when I log in.", Ticket(topic="technical")),
    ("Why is my invoice higher this month?", Ticket(topic="billing")),
    ("The courier left my box at the wrong door.", Ticket(topic="shipping")),
]
TICKETS = [
    "My credit card was charged twice.",
    "My parcel has not been delivered yet.",
    "The settings page shows error 500.",
    "Hello, is anybody there?",
]

model = structgen.Model()
for text, record in zip(TICKETS, model.extract_many(TICKETS, Ticket, examples=EXAMPLES), strict=True):
    confidence = record.confidence["/topic"]
    print(f"{text:40}{record.value.topic if confidence >= 0.8 else 'review':12}{confidence:.0%}")

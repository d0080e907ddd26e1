"""Routes support tickets to a team, and the doubtful ones to a person."""

from typing import Literal

from pydantic import BaseModel, Field

import structgen


class Ticket(BaseModel):
    team: Literal["billing", "shipping", "technical"] = Field(
        description="billing for payments and charges, shipping for deliveries, technical for faults in the app"
    )


EXAMPLES = [
    ("The app freezes when I log in.", Ticket(team="technical")),
    ("Why is my invoice higher this month?", Ticket(team="billing")),
    ("The courier left my box at the wrong door.", Ticket(team="shipping")),
]
TICKETS = [
    "My credit card was charged twice.",
    "My parcel has not been delivered yet.",
    "The settings page shows error 500.",
    "Hello, is anybody there?",
]

model = structgen.Model()
for text, record in zip(TICKETS, model.extract_many(TICKETS, Ticket, examples=EXAMPLES), strict=True):
    confidence = record.confidence["/team"]
    print(f"{text:40}{record.value.team if confidence >= 0.8 else 'review':12}{confidence:.0%}")

"""An invoice as a typed record. Each value comes from the text, so it has a place and none is invented."""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel, Field

import structgen

TEXT = """\
Invoice HB-2041 from Harbour Tools Ltd, issued on 12 March 2024.

4 x socket wrench
10 x safety gloves

Total due: 214.50 EUR
"""


class Line(BaseModel):
    quantity: int
    item: str


class Invoice(BaseModel):
    supplier: str
    invoice_number: str = Field(pattern=r"^[A-Z]+-[0-9]+$")
    iban: str | None
    issue_date: date
    lines: list[Line]
    total: Decimal


model = structgen.Model()
record = model.extract(TEXT, Invoice)
print(repr(record.value), end="\n\n")
for pointer, confidence in record.confidence.items():
    start, end = record.spans.get(pointer, (0, 0))
    print(f"{pointer:20}{confidence:6.0%}  {TEXT[start:end]}")

"""An invoice as a typed record. Its strings are copied from the text, so each has a place and none is invented."""

from datetime import date

from pydantic import BaseModel, Field

import structgen

TEXT = """\
Invoice HB-2041 from Harbour Tools Ltd, issued on 12 March 2024.

4 x socket wrench
10 x safety gloves

Total due: 214.50 EUR
"""


class Line(BaseModel):
    quantity: int = Field(ge=1)
    item: str = Field(max_length=40)


class Invoice(BaseModel):
    supplier: str
    invoice_number: str = Field(pattern=r"^[A-Z]+-[0-9]+$")
    iban: str | None
    issue_date: date
    lines: list[Line] = Field(max_length=5)
    total: float


model = structgen.Model()
record = model.extract(TEXT, Invoice, verbatim=True)
print(repr(record.value), end="\n\n")
for pointer, confidence in record.confidence.items():
    start, end = record.spans.get(pointer, (0, 0))
    print(f"{pointer:20}{confidence:6.0%}  {TEXT[start:end]}")

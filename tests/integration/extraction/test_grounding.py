"""Whatever a model says, each value is the parsed form of its span."""

import datetime
import json
import random
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, EmailStr, Field, HttpUrl, TypeAdapter

from structgen import Sampling
from structgen.candidates import Finder
from structgen.extraction.folding import fold
from structgen.extraction.questions import scalars

PARTS = ["Ana Ruiz", "agree-\nment", '"', "北京", "1.321,45", "1,250.99", "(45.00)", "12%", "two", "7", "£", "EUR"]
PARTS += ["3 March 2026", "03/04/2026", "3. März 2025", "14:05", "2pm", "30 days", "zoe@example.com", "www.example.com"]
PARTS += ["+44 20 7946 0958", "Tea  2  1.50  3.00", "Total:", "12 High Street\nLeeds LS1 4AB"]


class Row(BaseModel):
    string: str
    number: Decimal | None


class Lists(BaseModel):
    people: list[str]
    places: list[str]


class Everything(BaseModel):
    string: str | None
    address: str | None
    number: float | None
    date: datetime.date | None
    time: datetime.time | None
    duration: datetime.timedelta | None
    currency: Literal["EUR", "GBP", "USD"] | None
    email: EmailStr | None
    url: HttpUrl | None
    phone: str | None = Field(json_schema_extra={"format": "phone"})
    rows: list[Row] = Field(max_length=3)
    strings: list[str] = Field(max_length=3)


TYPES = {"number": Decimal, "date": datetime.date, "time": datetime.time, "duration": datetime.timedelta}


def values_of(value, pointer="", kind=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_of(item, f"{pointer}/{key}", key if isinstance(value, dict) else kind)
    elif value is not None:
        yield pointer, kind, value


@pytest.mark.parametrize("seed", range(16))
def test_no_value_lacks_a_span_that_parses_to_it(load_tiny, monkeypatch, seed):
    # A model with random weights finds every answer hopeless, and would give only nulls.
    for name in "_EVEN_SPAN", "_EVEN_NUMBER", "_EVEN_TYPED":
        monkeypatch.setattr(scalars, name, -200)
    rng = random.Random(seed)
    text = "".join(part + rng.choice([", ", "\n", " and ", "\n\n"]) for part in rng.sample(PARTS, 16))
    options = {"sampling": Sampling(temperature=2, seed=seed)} if seed % 4 == 3 else {}
    with load_tiny("mamba" if seed == 2 else "llama", n_ctx=4096) as model:
        record = model.extract(text, Everything, chunk_tokens=120 if seed % 2 else None, **options)
    values = list(values_of(json.loads(record.text, parse_float=Decimal)))
    assert len(values) >= 3
    for pointer, kind, value in values:
        start, end = record.spans[pointer]
        if kind in ("string", "strings", "address"):
            assert fold(text[start:end]) == value
        else:
            readings = [reading.value for reading in Finder(text).parse(kind, (start, end))]
            assert TypeAdapter(TYPES.get(kind, str)).validate_python(value) in readings
        assert 0 <= record.confidence[pointer] <= 1
    for key in () if options else ("rows", "strings"):
        ends = ("/string", *map(str, range(3)))
        spans = [span for at, span in record.spans.items() if at.startswith(f"/{key}/") and at.endswith(ends)]
        assert len(set(spans)) == len(spans)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ({"title": "Currency", "enum": ["EUR", "USD"]}, {}),
        ({"title": "Date", "type": ["string", "null"], "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"}, {}),
        (Annotated[list[bool], Field(min_length=3, max_length=4)], {}),
        (Lists | None, {"examples": [("nothing", None)]}),
    ],
)
def test_an_unusual_schema_gives_a_valid_record(tiny, output, options):
    assert tiny.extract("Ana paid 5 EUR on 2026-03-04.", output, **options).finish_reason == "stop"


def test_a_model_that_cannot_rewind_reads_its_prompt_once(load_tiny):
    with load_tiny("mamba") as model:
        record = model.extract("Ana paid 5 EUR to Bo on 2026-03-04.", Row | None)
        assert model.activity().decoded_tokens < 2 * record.usage.prompt_tokens

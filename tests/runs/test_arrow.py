import json
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel

from structgen.runs.arrow import added_columns
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome


class Line(BaseModel):
    price: float


class Order(BaseModel):
    number: int | None
    state: Literal["open", "paid"]
    lines: list[Line]
    either: int | str


def table(*outcomes):
    schema = Order.model_json_schema()
    return pa.table(added_columns(Layout([], schema), outcomes))


def test_columns_have_the_schemas_types_whatever_a_batch_holds():
    value = {"number": 3, "state": "paid", "lines": [{"price": 2}], "either": "a"}
    filled, failed = table(Outcome(json.dumps(value))), table(Outcome(error="no"))
    lines = pa.list_(pa.struct([("price", pa.float64())]))
    assert filled.schema.types[:4] == [pa.int64(), pa.string(), lines, pa.string()]
    assert filled.schema == failed.schema
    assert filled.to_pylist()[0].items() >= (value | {"either": '"a"'}).items()


def test_a_number_too_large_for_its_column_fails_alone():
    rows = table(Outcome(json.dumps({"number": 2**63})), Outcome('{"number": 1}')).to_pylist()
    assert [row["number"] for row in rows] == [None, 1]
    assert "64 bits" in rows[0]["_error"]

from typing import Annotated

import pytest
from pydantic import AfterValidator, Json

from structgen.constraints.outputs import compile_output
from structgen.decoding.rewind.validators import may_refuse


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (list[int], False),
        ({"type": "array"}, False),
        ({"uniqueItems": True}, False),
        ({"not": {"uniqueItems": True}}, True),
        (list[Annotated[int, AfterValidator(abs)]], True),
        (Json[int], True),
    ],
)
def test_which_outputs_validation_may_still_refuse(output, expected):
    assert may_refuse(compile_output(output)) is expected

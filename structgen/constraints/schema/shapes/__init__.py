"""One kind of shape for each JSON type, each closed under intersection and complement."""

from structgen.constraints.schema.algebra import WHOLE
from structgen.constraints.schema.shapes.arrays import ArrayShape
from structgen.constraints.schema.shapes.constants import ConstantShape
from structgen.constraints.schema.shapes.numbers import NumberShape
from structgen.constraints.schema.shapes.objects import Clause, ObjectShape
from structgen.constraints.schema.shapes.strings import Language, StringShape
from structgen.constraints.schema.terms import ANY

WHOLE.update({kind: kind() for kind in (ObjectShape, ArrayShape, StringShape, NumberShape, ConstantShape)})
ALL_SHAPES = ANY.shapes

__all__ = [
    "ALL_SHAPES",
    "ArrayShape",
    "Clause",
    "ConstantShape",
    "Language",
    "NumberShape",
    "ObjectShape",
    "StringShape",
]

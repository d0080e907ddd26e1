"""One kind of shape for each JSON type, each closed under intersection and complement."""

from structgen.constraints.schema.algebra import WHOLE
from structgen.constraints.schema.shapes.arrays import ArrayShape
from structgen.constraints.schema.shapes.constants import ConstantShape
from structgen.constraints.schema.shapes.numbers import NumberShape
from structgen.constraints.schema.shapes.objects import Clause, ObjectShape
from structgen.constraints.schema.shapes.strings import Language, StringShape

WHOLE.update({kind: kind() for kind in (ObjectShape, ArrayShape, StringShape, NumberShape, ConstantShape)})

__all__ = ["ArrayShape", "Clause", "ConstantShape", "Language", "NumberShape", "ObjectShape", "StringShape"]

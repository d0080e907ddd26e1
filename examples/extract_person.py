"""A typed object from one sentence. The first run downloads the default model."""

from pydantic import BaseModel, Field

import structgen


class Person(BaseModel):
    name: str
    occupation: str
    age: int = Field(ge=0, le=130)


model = structgen.Model()
person = model("Ada Lovelace, a mathematician, died in London at the age of 36.", Person)
print(repr(person))

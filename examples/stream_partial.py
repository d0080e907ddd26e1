"""Watch a typed object fill in as the model writes it."""

from pydantic import BaseModel, Field

import structgen


class Recipe(BaseModel):
    title: str
    ingredients: list[str] = Field(max_length=5)
    minutes: int = Field(ge=1, le=240)


model = structgen.Model()
stream = model.stream("Give me a recipe for pancakes.", Recipe, sampling=structgen.Sampling(seed=1), max_tokens=120)
for chunk in stream:
    print(chunk.partial)

result = stream.result()
print(repr(result.value), result.finish_reason, result.usage, sep="\n")

"""Two ways to get more from a small model: weigh whole answers, and let it reason first."""

import structgen

model = structgen.Model()

for review in "Cold food and rude staff.", "The best meal of my life!":
    choice = model.choose(f"{review} Is this review positive or negative?", ["positive", "negative"])
    print(f"{review:30}{choice.value} ({choice.probability:.0%})")

question = "Tom has 3 boxes of 12 eggs and breaks 5. How many eggs are left?"
result = model.generate(question, int, think=True, max_reasoning_tokens=120)
print(result.reasoning, f"Answer: {result.value}", sep="\n\n")

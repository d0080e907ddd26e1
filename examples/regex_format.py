"""Get an answer in a fixed format by giving a regex as the output."""

import re

import structgen

DATE = re.compile(r"(?P<year>[12][0-9]{3})-(?P<month>0[1-9]|1[0-2])-(?P<day>0[1-9]|[12][0-9]|3[01])")

# A regex fixes only the form of an answer, so the prompt asks for the same format.
INSTRUCTIONS = [
    {"role": "system", "content": "Write the date in each sentence as YYYY-MM-DD."},
    {"role": "user", "content": "The shop opened on March 5, 2011."},
    {"role": "assistant", "content": "2011-03-05"},
]

model = structgen.Model()
for sentence in ("Apollo 11 landed on July 20, 1969.", "The Berlin Wall fell on November 9, 1989."):
    answer = model([*INSTRUCTIONS, {"role": "user", "content": sentence}], DATE)
    parts = DATE.fullmatch(answer)
    assert parts is not None
    print(sentence, "->", answer, parts.groupdict())

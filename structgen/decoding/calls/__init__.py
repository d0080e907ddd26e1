"""Unless `check_calls` is false, each call is compared with the conversation before you see it.

A call is kept only if it is clearly likelier than an answer. A value counts as made up if the model was unsure of it,
and it stands nowhere in the messages or in the schema's `enum`, `const` and `default`. No value is changed unless the
model itself found the change plausible. Words such as "tomorrow" are read if the system message has exactly one date.
The margins were set on the default model.

- After a tool's result, or after reasoning, the model's choice of whether to call, and what, stands.
- A first call is never withdrawn if `tool_choice` demands one, or if text comes before it. With an output type, it is
  not turned into a question.
- A stream shows a call once it is checked: at its end, or after 300 characters of arguments. Later values only lower
  the confidence.
- Nothing is changed under `logit_bias`, guidance, processors or criteria, in a raw prompt or a continued message, or
  for a scripted or remote model.
"""

from structgen.decoding.calls.generation import CallingGeneration
from structgen.decoding.calls.opinions import Opinions

__all__ = ["CallingGeneration", "Opinions"]

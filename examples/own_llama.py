"""Constrain a `llama_cpp.Llama` that you already have."""

from typing import Literal

import llama_cpp
from pydantic import BaseModel

import structgen


class Ticket(BaseModel):
    product: str
    urgency: Literal["low", "high"]


llama = llama_cpp.Llama(str(structgen.pull()), verbose=False)
processor = structgen.LogitsProcessor(Ticket, llama, max_tokens=60)

for text in "My printer is on fire!", "The font in the calendar app could be nicer.":
    messages = [{"role": "user", "content": f"Name the product and the urgency, as JSON: {text}"}]
    reply = llama.create_chat_completion(messages, logits_processor=processor, max_tokens=60, temperature=0)
    print(repr(processor.parse(reply)))

"""What the model is asked about a passage. Code finds the possible answers, and the model only scores them.

Each field is asked for as if it came first, since a small model fills a whole record with the text's next words. The
model's choice between a value and `null` is left out, because it hardly tells present values from absent ones. Some
questions leave the schema out of the prompt, or its words would turn up in the answer.
"""

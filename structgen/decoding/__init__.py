"""The decode loop: a backend for any engine that has a `Tokenizer` and a `Context`.

A request is a generator that yields the whole sequence whose next logits it needs, and the cache works out what the
model has yet to read. So skipping forced tokens, going back, sharing a start and being set aside are one mechanism.
Callers only wait for the engine's thread, so Ctrl-C never lands in the middle of a step.
"""

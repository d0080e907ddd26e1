"""The decode loop: a backend for any engine that has a `Tokenizer` and a `Context`."""

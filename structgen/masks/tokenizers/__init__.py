"""Other libraries' tokenizers, behind the `Tokenizer` protocol."""

"""Grammars as text: GBNF, regular expressions and Lark, to and from the IR."""

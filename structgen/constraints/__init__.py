"""Types, schemas, regexes and grammars, compiled into one form: `Grammar`."""

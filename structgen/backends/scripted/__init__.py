"""An engine with no weights, whose logits follow a script. `structgen.testing.ScriptedModel` is its public face."""

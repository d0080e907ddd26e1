"""A causal model that torch runs, behind the decode loop."""

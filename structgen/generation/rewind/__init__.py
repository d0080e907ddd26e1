"""When validation refuses a value, takes a writer back to where it can write that value differently."""

from structgen.generation.rewind.rewinder import Rewinder

__all__ = ["Rewinder"]

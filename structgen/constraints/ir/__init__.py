"""The one grammar form, its analyses and its rewrites."""

from structgen.constraints.ir.nodes import *  # noqa: F403

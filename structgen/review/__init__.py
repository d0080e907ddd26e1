"""`structgen review`: a local page on which the user checks and corrects an output."""

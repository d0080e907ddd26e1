"""The user's labelled documents: how they are read, checked and compared."""

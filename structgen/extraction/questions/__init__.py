"""What the model is asked about a passage. Code finds the possible answers, and the model only scores them."""

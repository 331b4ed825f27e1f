"""A trained model's work over lists: score, check and embed."""

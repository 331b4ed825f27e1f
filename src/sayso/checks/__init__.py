"""What a trial must pass: the voice, the words, and any check of the user's own. `protocol` says what a check is."""

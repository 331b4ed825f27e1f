"""Training lists: their usable recordings, the samples that a fit sees, and trials among their speakers."""

"""The owner's documents: read, cut into passages, indexed and searched."""

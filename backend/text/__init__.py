"""Text on its way to a voice: clauses, stop strings, languages and normalisation."""

"""Works on text: clauses, figures, terms, languages, error rates, and normalisation for speech."""
